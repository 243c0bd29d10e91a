"""Whole commands beside the peers' own, from a cold start, each free to use every core."""

import json
import sys
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

import mvbench
from mvbench.data.matrix import dense
from mvbench.store.directory import Store
from mvbench.toolkit.prepare import prepare

BENCHMARK_DIRECTORY = Path(__file__).parent
PEER_BIN = BENCHMARK_DIRECTORY.parents[1] / ".venv-peers" / "bin"
MVBENCH = Path(sys.executable).with_name("mvbench")

pytestmark = pytest.mark.skipif(
    not PEER_BIN.exists(), reason="there is no .venv-peers: `make peers`"
)


@pytest.fixture(autouse=True)
def _all_threads(monkeypatch):
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.delenv(variable)


def test_help_versus_benchopt(process_timer, benchmark):
    peer_seconds = min(
        process_timer([PEER_BIN / "benchopt", "--help"], "peer_", main=False) for _ in range(3)
    )
    benchmark.extra_info["speed_ratio"] = ratio = peer_seconds / process_timer([MVBENCH, "--help"])
    assert ratio >= 5


def test_comparison_versus_polyclustx(process_timer, benchmark):
    """Each tool's k-means and its graph fusion, on three datasets of ten classes, with 5 seeds."""
    names = ["handwritten-2v", "digit-pairs", "handwritten"]
    for name in names:
        dataset = mvbench.load_dataset(name)
        order = np.random.default_rng(0).permutation(dataset.views.n_samples)
        np.savez(
            name, *map(dense, prepare(dataset.views.take(order))), labels=dataset.labels[order]
        )
    script = [
        PEER_BIN / "python",
        BENCHMARK_DIRECTORY / "run_peer_comparison.py",
        5,
        *(f"{n}.npz" for n in names),
    ]
    peer_seconds = process_timer(script, "peer_", main=False)
    seconds = process_timer(
        [MVBENCH, "compare", "--methods", "kmeans-concat,dgf", "--datasets", ",".join(names)]
    )

    acc = fmean(run.metrics["acc"] for run in Store("mvbench-results").read_runs())
    peer_acc = fmean(json.loads(Path("peer.json").read_text()))
    benchmark.extra_info.update(speed_ratio=peer_seconds / seconds, acc=acc, peer_acc=peer_acc)
    assert peer_seconds / seconds >= 2 and acc >= peer_acc
