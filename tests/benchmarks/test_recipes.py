"""The default recipes of MEL-MoE and MSCIB: against the papers' recipes, and as the rows grow.

The papers' recipes are not run in full. A few epochs of each stage are timed and scaled up to the
published schedule. MEL-MoE's stage 2, whose length its stopping rule decides, counts as nothing.
Each benchmark's `extra_info` holds its figures, in CPU seconds on one thread.
"""

import time

import numpy as np
import pytest

import mvbench
from mvbench_melmoe import MELMoE
from mvbench_mscib import MSCIB


def time_fit(model, views):
    start_time = time.process_time()
    model.fit(views)
    return time.process_time() - start_time


@pytest.mark.parametrize(
    ("method", "name", "timed_epochs"),
    [
        pytest.param(MELMoE, "handwritten-2v", {"stage1": 30}, id="melmoe"),
        pytest.param(
            MSCIB, "mnist-usps", {"stage1": 4, "stage2": 4}, id="mscib", marks=pytest.mark.real_data
        ),
    ],
)
def test_default_speedup_over_paper_preset(method, name, timed_epochs, benchmark):
    dataset = mvbench.load_dataset(name)
    views = dataset.views.take(np.random.default_rng(0).permutation(dataset.views.n_samples))
    common = {"n_clusters": dataset.n_classes, "random_state": 0}
    times = []
    benchmark.pedantic(lambda: times.append(time_fit(method(**common), views)), rounds=3)

    def time_paper_preset(**epochs):
        zero_epochs = {"stage1": 0, "stage2": 0}
        return time_fit(method(preset="paper", **common, **zero_epochs | epochs), views)

    overhead = time_paper_preset()
    paper = overhead + sum(
        (time_paper_preset(**{stage: epochs}) - overhead) * method.presets["paper"][stage] / epochs
        for stage, epochs in timed_epochs.items()
    )
    default = float(np.median(times))
    benchmark.extra_info.update(
        default_cpu_seconds=default,
        paper_cpu_seconds_scaled_up=paper,
        paper_epochs_timed=timed_epochs,
        times_faster=paper / default,
    )
    assert paper / default >= 80


def make_overlapping_clusters(n_samples):
    centre_rng, rng = np.random.default_rng(0), np.random.default_rng(1)
    classes = rng.integers(10, size=n_samples)
    views = [
        0.4 * centre_rng.normal(size=(10, width))[classes] + rng.normal(size=(n_samples, width))
        for width in (40, 100)
    ]
    return mvbench.Dataset(views=views, labels=classes, name=f"rows-{n_samples}")


@pytest.mark.parametrize("method", ["melmoe", "mscib"])
def test_scaling_with_rows(method, benchmark):
    def run_method(n_samples):
        return mvbench.compare([method], [make_overlapping_clusters(n_samples)], seeds=1).runs[0]

    small, large = run_method(20_000), benchmark.pedantic(run_method, [200_000])
    for size, result in (("small", small), ("large", large)):
        benchmark.extra_info[size] = {
            "cpu_seconds": result.cpu_seconds,
            "peak_memory_mb": result.peak_memory_mb,
            "acc": result.metrics["acc"],
        }
    assert large.cpu_seconds <= 12 * small.cpu_seconds
    assert large.peak_memory_mb <= 12 * small.peak_memory_mb
    assert large.metrics["acc"] >= small.metrics["acc"] - 0.005
