"""The overhead of the harness."""

import sys
import time
from pathlib import Path

import pytest

import mvbench

DATA = "synthetic:samples=2000"
METHODS = """
import numpy as np

class Instant:
    def fit_predict(self, views):
        return np.arange(len(views[0])) % 2

class Busy:
    def fit_predict(self, views):
        for _ in range(60_000_000):
            pass
        return np.arange(len(views[0])) % 2
"""


@pytest.fixture(autouse=True)
def _methods():
    Path("timed.py").write_text(METHODS)


def time_comparison(method, **options):
    start_time = time.perf_counter()
    results = mvbench.compare(f"timed.py:{method}", DATA, force=True, progress=False, **options)
    assert not results.failed_runs
    return time.perf_counter() - start_time, results


def test_two_workers_against_one(benchmark):
    serial_seconds, _ = time_comparison("Busy", seeds=24, jobs=1)
    parallel_seconds, _ = benchmark.pedantic(time_comparison, ("Busy",), {"seeds": 24, "jobs": 2})
    benchmark.extra_info["speed_up"] = serial_seconds / parallel_seconds
    assert serial_seconds / parallel_seconds >= 1.7


def test_overhead_of_a_run(benchmark):
    wall, results = benchmark.pedantic(time_comparison, ("Instant",), {"seeds": 300, "jobs": 1})
    overhead = (wall - sum(run.fit_seconds for run in results.runs)) / len(results.runs)
    benchmark.extra_info["overhead_ms"] = 1000 * overhead
    assert overhead <= 0.05


def test_a_thousand_stored_runs(process_timer):
    mvbench.compare("timed.py:Instant", DATA, seeds=1000, progress=False)
    arguments = ["--methods", "timed.py:Instant", "--datasets", DATA, "--seeds", 1000]
    assert process_timer([sys.executable, "-m", "mvbench", "compare", *arguments]) < 2.5
