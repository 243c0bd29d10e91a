"""Tests of co-regularised spectral clustering."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mvbench_baselines.coregularised.method import CoCent, CoPair

from ..support.methods import (
    assert_objective_is_non_increasing,
    compute_mean_accuracy,
    compute_top_eigenvectors,
    make_overlapping_views,
    mark_real_data,
)


def compute_gaussian_affinity(view):
    squared = cdist(view, view, "sqeuclidean")
    kernel = np.exp(-squared / (2 * np.median(squared)))
    return kernel / np.sqrt(np.outer(kernel.sum(axis=1), kernel.sum(axis=1)))


@pytest.mark.parametrize("method", [CoPair, CoCent])
def test_sweep_matches_dense_eigenvectors(method, rng):
    views = make_overlapping_views(250, rng)
    affinities = [compute_gaussian_affinity(view) for view in views]
    bases = [compute_top_eigenvectors(affinity) for affinity in affinities]
    centroid = compute_top_eigenvectors(sum(basis @ basis.T for basis in bases))
    for v in (1, 2, 0):
        targets = [centroid] if method is CoCent else bases[:v] + bases[v + 1 :]
        bases[v] = compute_top_eigenvectors(
            affinities[v] + 0.01 * sum(target @ target.T for target in targets)
        )
    model = method(3, preset="paper", sweeps=1, random_state=0).fit(views)
    for actual, basis in zip(model.embeddings_.values(), bases, strict=True):
        assert actual @ actual.T == pytest.approx(basis @ basis.T, abs=2e-4)
    fit = sum(np.trace(u.T @ n @ u) for u, n in zip(bases, affinities, strict=True))
    assert model.history_[0]["fit"] == pytest.approx(fit, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["co-pair", "co-cent"])
def test_objective_is_non_increasing(name, seed):
    assert_objective_is_non_increasing(name, seed)


@pytest.mark.parametrize("name", ["co-pair", "co-cent"])
@pytest.mark.parametrize(
    ("dataset", "min_accuracy"), [("handwritten-2v", 0.75), mark_real_data("bbcsport", 0.85)]
)
def test_mean_accuracy_over_five_seeds(name, dataset, min_accuracy):
    assert compute_mean_accuracy(name, dataset, 5) >= min_accuracy
