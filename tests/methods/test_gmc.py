"""Tests of GMC."""

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist

from mvbench_baselines.gmc.method import GMC, find_correlated_neighbours

from ..support.methods import (
    assert_excludes_only_nondeterministic_datasets,
    assert_matches_reference_labels,
    compute_mean_accuracy,
    list_repeatable_cases,
    make_overlapping_views,
    mark_real_data,
)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_measures_distance_between_standardised_rows(container, rng):
    view = rng.random((120, 400)) * (rng.random((120, 400)) < 0.08)
    distances = cdist(*[stats.zscore(view, axis=1, ddof=1)] * 2, "sqeuclidean")
    indices, actual = find_correlated_neighbours(container(view), 6)
    assert np.array_equal(indices, np.argsort(distances, axis=1)[:, 1:7])
    assert actual == pytest.approx(np.sort(distances, axis=1)[:, 1:7])


def test_falls_back_to_kmeans_without_enough_components(rng):
    views = make_overlapping_views(250, rng)
    converged, truncated = (GMC(3, rounds=r, random_state=0).fit(views) for r in (20, 1))
    assert converged.details_["components"] == 3
    assert converged.details_["labels_from"] == "components"
    assert (truncated.details_["components"], truncated.details_["labels_from"]) == (1, "k-means")
    assert len(set(converged.labels_)) == len(set(truncated.labels_)) == 3


@pytest.mark.parametrize(
    ("dataset", "published"),
    [
        ("handwritten", 0.8820),
        mark_real_data("3sources", 0.6923),
        mark_real_data("bbc4view", 0.6934),
    ],
)
def test_paper_preset_reaches_published_accuracy(dataset, published):
    actual = compute_mean_accuracy("gmc", dataset, 3, preset="paper")
    assert actual == pytest.approx(published, abs=0.01)


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "dataset"), list_repeatable_cases("gmc"))
def test_paper_preset_matches_reference_labels(name, dataset):
    assert_matches_reference_labels(name, dataset)


@pytest.mark.real_data
def test_only_nondeterministic_datasets_are_excluded():
    assert_excludes_only_nondeterministic_datasets("gmc")
