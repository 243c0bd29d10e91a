"""autofuse on the large suite, and from 100,000 rows to a million."""

import pytest

import mvbench


def run_autofuse(benchmark, datasets):
    options = {"seeds": 1, "timeout": 900, "progress": False}
    results = benchmark.pedantic(mvbench.compare, ("autofuse", datasets), options)
    assert [run.error for run in results.runs if run.status != "ok"] == []
    for run in results.runs:
        benchmark.extra_info[run.dataset] = (
            f"{run.cpu_seconds:.1f} s / {run.peak_memory_mb:.0f} MB / ACC {run.metrics['acc']:.4f}"
        )
    return results.runs


def test_a_million_rows(benchmark):
    small, large = run_autofuse(
        benchmark, [f"synthetic:views=3:samples={n}" for n in (10**5, 10**6)]
    )
    assert large.cpu_seconds <= 15 * small.cpu_seconds
    assert large.peak_memory_mb < 8000
    assert large.metrics["acc"] >= small.metrics["acc"] - 0.005


@pytest.mark.real_data
def test_the_large_suite(benchmark):
    assert min(run.metrics["acc"] for run in run_autofuse(benchmark, ["large"])) >= 0.99
