"""Tests of LMVSC."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize

from mvbench_baselines.lmvsc import method as lmvsc

from ..support.methods import VIEWS, compute_mean_accuracy


@pytest.mark.parametrize("alpha", [1e-3, 0.1, 10], ids=["active sets", "many steps", "few steps"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_anchor_weights_solve_quadratic_program(alpha, container):
    points, anchors = VIEWS[0][:5] + 50, VIEWS[0][20:28] + 50
    weights = lmvsc.compute_anchor_weights(container(points), anchors, alpha)
    for x, actual in zip(points, weights, strict=True):
        expected = minimize(
            lambda z, x=x: np.sum((x - 50 - z @ (anchors - 50)) ** 2) + alpha * z @ z,
            np.full(8, 1 / 8),
            method="SLSQP",
            bounds=[(0, 1)] * 8,
            constraints={"type": "eq", "fun": lambda z: z.sum() - 1},
            tol=1e-14,
        )
        assert actual == pytest.approx(expected.x, abs=1e-3)


@pytest.mark.parametrize("by_degree", [True, False])
def test_embeds_by_the_eigenvectors_of_the_mean_graph(by_degree, monkeypatch):
    blocks, solve = [], lmvsc.compute_anchor_weights
    monkeypatch.setattr(
        lmvsc, "compute_anchor_weights", lambda *a: blocks.append(solve(*a)) or blocks[-1]
    )
    actual = lmvsc.LMVSC(3, anchors=8, by_degree=by_degree, random_state=0).fit(VIEWS).embedding_
    graph = sum(z / (z.sum(axis=0) if by_degree else 1) @ z.T for z in blocks) / 3
    vectors = np.linalg.eigh(graph)[1][:, -3:]
    assert actual @ actual.T == pytest.approx(vectors @ vectors.T, abs=1e-4)


def test_default_accuracy_on_handwritten():
    assert compute_mean_accuracy("lmvsc", "handwritten", 1) >= 0.86
