"""Tests of the linear-start baseline."""

import subprocess
import sys

import numpy as np

import mvbench
from mvbench import Views
from mvbench.protocol.metrics import compute_scores
from mvbench_baselines.linear_start.method import LinearStart
from mvbench_mscib import MSCIB

from ..support.methods import compute_accuracy


def test_labels_match_mscib_assisted_init():
    views = mvbench.load_dataset("handwritten-2v").views
    mscib = MSCIB(10, preset="assisted", representation="start", random_state=0)
    baseline = LinearStart(10, components=mscib.components, random_state=0)
    assert compute_scores(mscib.fit_predict(views), baseline.fit_predict(views))["ari"] > 0.95


def test_incomplete_samples_outside_subsample_are_clustered():
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=10_500)
    matrices = [8 * np.eye(3, w)[classes] + rng.normal(size=(len(classes), w)) for w in (4, 9)]
    views = Views.of(matrices, present=np.arange(len(classes))[:, None] % 4 != [0, 1])
    assert compute_accuracy(classes, LinearStart(3, random_state=0).fit_predict(views)) > 0.99


def test_fit_does_not_import_torch():
    script = """
import sys, numpy as np
from mvbench_baselines.linear_start.method import LinearStart
LinearStart(2).fit(list(np.random.rand(2, 30, 3)))
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
