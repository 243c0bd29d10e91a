"""Tests of SGF and DGF."""

import numpy as np
import pytest
from scipy import optimize

from mvbench_baselines.graph_fusion.method import fuse_edges

from ..support.methods import (
    assert_excludes_only_nondeterministic_datasets,
    assert_matches_reference_labels,
    assert_objective_is_non_increasing,
    compute_mean_accuracy,
    list_repeatable_cases,
    mark_real_data,
)


def test_fuse_edges_matches_reference_updates(rng):
    values, penalties = rng.random((3, 40)), np.where(np.eye(3), 1.0, 4.0)

    def compute_objective(alpha):
        errors = alpha[:, None] * (values - consistent)
        pairs = sum(penalties[u, v] * errors[u] @ errors[v] for u, v in np.ndindex(3, 3))
        return np.square(alpha[:, None] * consistent - fused).sum() + pairs

    actual, actual_alpha, history = fuse_edges(values, 1.0, 4.0)
    consistent, alpha = values.copy(), np.full(3, 1 / 3)
    fused = alpha @ consistent / 3
    expected = [compute_objective(alpha)]
    for step in range(1, len(history)):
        free = optimize.minimize(lambda x: compute_objective(np.r_[x, 1 - x.sum()]), alpha[:2]).x
        alpha = np.r_[free, 1 - free.sum()]
        expected.append(compute_objective(alpha))
        if step < len(history) - 1:
            fused, coupling = alpha @ consistent / 3, penalties * np.outer(alpha, alpha)
            curvature = coupling + np.diag(alpha**2)
            for _ in range(3):
                gradient = curvature @ consistent - coupling @ values - np.outer(alpha, fused)
                consistent = np.clip(
                    consistent - gradient / np.linalg.eigvalsh(curvature)[-1], 0, values
                )
    assert [40 * row["loss"] for row in history] == pytest.approx(expected, rel=1e-4)
    assert actual == pytest.approx(fused, abs=1e-5)
    assert actual_alpha == pytest.approx(alpha, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["sgf", "dgf"])
def test_objective_is_non_increasing(name, seed):
    assert_objective_is_non_increasing(name, seed)


@pytest.mark.parametrize("name", ["sgf", "dgf"])
@pytest.mark.parametrize(
    ("dataset", "min_accuracy"), [("handwritten", 0.96), mark_real_data("bbcsport", 0.96)]
)
def test_mean_accuracy_over_five_seeds(name, dataset, min_accuracy):
    assert compute_mean_accuracy(name, dataset, 5) >= min_accuracy


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "dataset"), list_repeatable_cases("sgf", "dgf"))
def test_paper_preset_matches_reference_labels(name, dataset):
    assert_matches_reference_labels(name, dataset)


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["sgf", "dgf"])
def test_only_nondeterministic_datasets_are_excluded(name):
    assert_excludes_only_nondeterministic_datasets(name)
