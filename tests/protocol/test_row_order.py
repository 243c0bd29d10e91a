"""Runs on class-sorted rows reveal label leakage, and are never ranked."""

import json
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import mvbench
from mvbench.contract.checks import CheckContext, CheckFailedError, CheckSkipped, check_row_order
from mvbench.protocol.estimators import EstimatorFactory
from mvbench.results.table import Results
from mvbench.store.directory import Store
from mvbench.store.packs import read_pack
from mvbench_baselines.cca.method import CCA
from mvbench_baselines.tsvd_msc.method import TSVDMSC

BY_POSITION = """
import numpy as np
from mvbench import MethodSpec, hookimpl

class Blocks:
    def __init__(self, n_clusters, random_state):
        self.n_clusters = n_clusters

    def fit_predict(self, views):
        return np.arange(len(views[0])) * self.n_clusters // len(views[0])

@hookimpl
def mvbench_register(register):
    register(MethodSpec(name="blocks", target="blocks:Blocks"))
"""
PAPER = """
seeds = 2
datasets.handwritten-2v = {}
[[tables]]
origin = "Table 1"
datasets = ["handwritten-2v"]
metrics = ["acc"]
rows.blocks.mean = [0.99]
"""


def make_context(cls, is_declared, **settings):
    spec = mvbench.MethodSpec(name="it", target="", gains_from_row_order=is_declared)
    return CheckContext(EstimatorFactory("it", cls, settings), spec)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_check_detects_the_gain_of_tsvd_msc_whether_or_not_it_is_declared(preset):
    assert "on sorted rows falls to" in check_row_order(make_context(TSVDMSC, True, preset=preset))
    with pytest.raises(CheckFailedError, match="declare `gains_from_row_order`"):
        check_row_order(make_context(TSVDMSC, False, preset=preset))


def test_the_check_is_skipped_if_a_declared_gain_is_not_observed():
    with pytest.raises(CheckSkipped):
        check_row_order(make_context(CCA, True))


def test_check_sorts_a_shuffled_dataset(stubs, blobs):
    shuffled = blobs.take(np.random.default_rng(0).permutation(60))
    report = mvbench.check("stubs.py:ByPosition", sorted_rows=shuffled, seeds=2)
    [actual] = report.row_order
    assert actual["sorted"] == 1 and actual["shuffled"] < 0.6
    assert "never ranked" in repr(report) and not Path("mvbench-results").exists()


def test_sorted_rows_requires_labels(blobs):
    with pytest.raises(mvbench.InputError, match="no labels"):
        mvbench.check("cca", sorted_rows=mvbench.Dataset(name="mine", views=blobs.views))


def test_reproduce_reports_sorted_runs_but_never_publishes_them(install, cli):
    install("blocks", BY_POSITION)
    # Only a package can contain a NAME.paper.toml.
    Path("site/blocks").mkdir()
    Path("site/blocks.py").rename("site/blocks/__init__.py")
    Path("site/blocks/blocks.paper.toml").write_text(PAPER)
    output = json.loads(cli("reproduce", "blocks", "--sorted-rows", "--format", "json").stdout)
    [actual] = output["row_order"]
    assert (actual["published"], actual["sorted"]) == (0.99, 1) and actual["shuffled"] < 0.2
    assert output["published"][0]["default_verdict"] == "below"

    reproduction = mvbench.reproduce("blocks", sorted_rows=True)
    assert reproduction.to_rows()[0]["default_sorted_rows"] == 1 and "Sorted ↓" in repr(
        reproduction
    )
    sorted_runs = Store("mvbench-results/sorted-rows").read_runs()
    assert (
        len(sorted_runs) == 2
        and not Results(sorted_runs).get_groups("handwritten-2v")[0].is_rankable
    )
    # Even in one store, and as the later runs, they supersede no shuffled run.
    for run in sorted_runs:
        Store("mvbench-results").put_run(replace(run, finished=run.finished + 100))
    comparison = mvbench.compare("blocks", "handwritten-2v", seeds=2)
    [pack] = mvbench.pack("mvbench-results", "mvbench-results/sorted-rows", to="packs")
    for runs in (comparison.runs, reproduction.runs, read_pack(pack)):
        assert [run.metrics["acc"] < 0.2 for run in runs] == [True, True]
