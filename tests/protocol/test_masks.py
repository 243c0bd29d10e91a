"""Each seed draws its own missing, noisy or unaligned rows, unless `mask_seed` is given."""

from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

import mvbench
from mvbench.data.variants import make_variant
from mvbench.results.table import Results

DATASET = "synthetic:samples=90"
PROBE = """
import numpy as np
class Probe:
    missing_views = True
    def __init__(self, preprocess="none", tag=0): self.tag = tag
    def fit_predict(self, views):
        products = np.asarray(views[0], float)[:, 0] * np.asarray(views[1], float)[:, 0]
        self.details_ = {"fingerprint": round(np.sort(products).sum(), 3)}
        return (products > 0).astype(int)
"""


def compute_fingerprints(dataset, methods="probe.py:Probe", **options):
    Path("probe.py").write_text(PROBE)
    runs = mvbench.compare(methods, dataset, seeds=3, **options).runs
    return [run.details["fingerprint"] for run in runs]


@pytest.mark.parametrize("setting", ["missing", "noisy_rows", "unaligned"])
def test_the_run_seed_draws_the_mask_for_every_method(setting):
    name = f"{DATASET}:{setting}=0.5"
    actual = compute_fingerprints(name, "probe.py:Probe,probe.py:Probe:tag=1")
    fixed = compute_fingerprints([f"{name}:mask_seed={seed}" for seed in range(3)])
    assert len(set(actual)) == 3
    assert actual[:3] == actual[3:] == fixed[::3] == fixed[1::3]


def test_rates_of_compare_follow_the_seed_or_the_datasets_mask_seed():
    actual = compute_fingerprints([DATASET, f"{DATASET}:mask_seed=2"], missing=[0.5])
    assert len(set(actual[3:6])) == 3 and actual[9:] == [actual[5]] * 3


def test_a_variant_of_a_variant_equals_the_dataset_of_its_name():
    variant = make_variant(mvbench.load_dataset(DATASET, missing=0.3), {"noisy_rows": "0.2"})
    assert variant.checksum == mvbench.load_dataset(variant.name).checksum


def test_label_free_scores_use_the_mask_of_each_run():
    data = replace(mvbench.load_dataset(DATASET), labels=None, name="mine")
    variants = [
        make_variant(data, {"missing": "0.5", **extra}) for extra in ({}, {"mask_seed": "1"})
    ]
    results = mvbench.compare("cca", variants, seeds=2, clusters=3)
    assert results.runs[1].metrics["silhouette"] == results.runs[3].metrics["silhouette"]
    assert mvbench.verify(results, data={"mine": data}).passed


def test_fixed_and_per_seed_masks_are_ranked_separately():
    runs = mvbench.compare("cca,kmeans-concat", f"{DATASET}:missing=0.5", seeds=2).runs
    old_runs = [msgspec.structs.replace(run, mask_per_seed=False) for run in runs[:2]]
    report = mvbench.report(Results([*old_runs, *runs[2:]]), site="site")
    assert len(report.leaderboard.results.datasets) == 2
    old_report = mvbench.report(Results(old_runs), site="old")
    assert "mask_seed=0:missing=0.5" in old_report.markdown.read_text(encoding="utf-8")
