"""Tests of MultiTE."""

import numpy as np
import pytest
from scipy import optimize
from scipy.spatial.distance import cdist

from mvbench_baselines.multite.method import MultiTE, compute_triplet_loss

from ..support.methods import get_losses, make_overlapping_views


def test_triplet_loss_and_gradient_match_reference(rng):
    points, (positives, negatives) = rng.normal(size=(12, 3)), rng.integers(12, size=(2, 12))
    positives[0] = 0

    def compute_reference(flat):
        distances = cdist(*[flat.reshape(12, 3)] * 2, "sqeuclidean")
        return sum(
            max(0, 1 + distances[i, j] - distances[i, negatives[i]])
            for i, j in enumerate(positives)
            if i != j
        )

    loss, gradient = compute_triplet_loss(points, positives, negatives, 1.0)
    assert loss == pytest.approx(compute_reference(points))
    assert gradient.ravel() == pytest.approx(
        optimize.approx_fprime(points.ravel(), compute_reference), abs=1e-4
    )


def test_lowers_loss_and_keeps_unit_norm(rng):
    model = MultiTE(3, random_state=0).fit(make_overlapping_views(120, rng))
    assert get_losses(model)[-10:].mean() < 0.6 * get_losses(model)[0]
    assert np.linalg.norm(model.embedding_, axis=1) == pytest.approx(1, abs=1e-5)
