"""The error rates and the cost of the structure test of `cluster`."""

import time

import numpy as np
import pytest
from scipy import sparse

import mvbench
from mvbench.diagnostics.structure import has_structure
from mvbench.registry.discovery import get_registry

WIDTHS, DRAWS = (20, 30), {30: 10, 100: 10, 500: 10, 3000: 2}


def make_rotation(rng, width):
    return np.linalg.qr(rng.normal(size=(width, width)))[0]


def make_factor_views(rng, n, n_factors, noise=1):
    latent = rng.normal(size=(n, n_factors))
    return [
        latent @ rng.normal(size=(n_factors, w)) + noise * rng.normal(size=(n, w)) for w in WIDTHS
    ]


def make_counts(rng, n, width, level):
    return rng.poisson(level * rng.lognormal(size=width) * rng.lognormal(0, 0.4, (n, 1)))


def make_network(rng, n):
    edges = np.triu(rng.random((n, n)) < min(8 / n, 0.04), 1)
    return sparse.csr_array(edges + edges.T, dtype=float)


def add_missing_views(views):
    views[0][: len(views[0]) // 5] = views[1][-len(views[0]) // 5 :] = np.nan
    return views


BLOBS = {
    "normal": lambda r, n: [r.normal(size=(n, w)) for w in WIDTHS],
    "narrow": lambda r, n: [r.normal(size=(n, w)) for w in (1, 2)],
    "wide": lambda r, n: [r.normal(size=(n, w)) for w in (600, 50)],
    "uniform": lambda r, n: [r.random((n, w)) for w in (2, 30)],
    "lognormal": lambda r, n: [r.lognormal(size=(n, w)) for w in (3, 30)],
    "binary": lambda r, n: [1.0 * (r.random((n, w)) < 0.3) for w in WIDTHS],
    "elongated": lambda r, n: make_factor_views(r, n, 1, 0.3),
    "correlated": lambda r, n: make_factor_views(r, n, 3, 0.5),
    "skewed": lambda r, n: [np.exp(view / 2) for view in make_factor_views(r, n, 3)],
    "long tails": lambda r, n: [
        np.hstack(make_factor_views(r, n, 5)) / np.sqrt(r.chisquare(3, (n, 1)))
    ],
    "ratings": lambda r, n: [
        (view / 2).round().clip(-2, 2) for view in make_factor_views(r, n, 2, 1.5)
    ],
    "missing views": lambda r, n: add_missing_views(make_factor_views(r, n, 3)),
    "counts": lambda r, n: [make_counts(r, n, 200, 3), make_counts(r, n, 20, 20)],
    "sparse": lambda r, n: [sparse.csr_array(make_counts(r, n, w, 0.03)) for w in (1000, 300)],
    "network": lambda r, n: [make_network(r, n), r.normal(size=(n, 10))],
}


def count_detections(make_views):
    return {
        n: sum(
            has_structure(mvbench.Views.of(make_views(np.random.default_rng([2027, n, draw]), n)))
            for draw in range(draws)
        )
        for n, draws in DRAWS.items()
    }


def test_false_positive_rate(benchmark):
    detections = benchmark.pedantic(
        lambda: {name: count_detections(make_views) for name, make_views in BLOBS.items()}
    )
    n_false_positives, n_trials = (
        sum(sum(by_size.values()) for by_size in detections.values()),
        sum(DRAWS.values()),
    )
    benchmark.extra_info |= {
        name: by_size for name, by_size in detections.items() if any(by_size.values())
    }
    benchmark.extra_info["wrong"] = f"{n_false_positives} of {n_trials * len(BLOBS)}"
    assert n_false_positives < 0.05 * n_trials * len(BLOBS)


@pytest.mark.parametrize(("count", "separation"), [(2, 3), (2, 5), (4, 3), (4, 5)])
def test_true_positive_rate(benchmark, count, separation):
    """`separation` is the distance of the centres in each view, in standard deviations."""

    def make_views(rng, n):
        centres = (
            separation / 2**0.5 * make_rotation(rng, w)[np.arange(n) % count] for w in WIDTHS
        )
        return [means + rng.normal(size=means.shape) for means in centres]

    detections = benchmark.pedantic(lambda: count_detections(make_views))
    benchmark.extra_info |= {f"{n} samples": f"{detections[n]} of {DRAWS[n]}" for n in DRAWS}


@pytest.mark.real_data
@pytest.mark.parametrize("suite", ["development", "survival"])
def test_no_false_negatives_on_real_datasets(benchmark, suite):
    views_by_name = {
        n: mvbench.load_dataset(n).views for n in get_registry().suites[suite].datasets
    }

    def time_detection(views):
        start_time = time.process_time()
        return has_structure(views), time.process_time() - start_time

    detections, seconds = zip(
        *benchmark.pedantic(lambda: list(map(time_detection, views_by_name.values()))), strict=True
    )
    benchmark.extra_info |= {"median_cpu_seconds": np.median(seconds), "most": max(seconds)}
    assert [
        name for name, is_detected in zip(views_by_name, detections, strict=True) if not is_detected
    ] == []
