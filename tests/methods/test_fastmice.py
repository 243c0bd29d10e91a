"""Tests of FastMICE."""

import numpy as np
import pytest
from scipy import sparse

from mvbench_baselines.fastmice.method import compute_transfer_cut

from ..support.methods import assert_matches_reference_accuracy, compute_top_eigenvectors


def test_transfer_cut_matches_full_bipartite_graph(rng):
    weights = rng.random((30, 8))
    graph = np.block([[np.zeros((30, 30)), weights], [weights.T, np.zeros((8, 8))]])
    vectors = compute_top_eigenvectors(
        graph / np.sqrt(np.outer(graph.sum(axis=1), graph.sum(axis=1)))
    )[:30, ::-1]
    actual = compute_transfer_cut(
        sparse.csr_array(np.column_stack([weights, np.zeros(30)])), 3, rng
    )
    # They are the same directions, up to a scale for each row and each column.
    assert np.linalg.matrix_rank(actual / vectors, tol=1e-6) == 1


@pytest.mark.real_data
@pytest.mark.parametrize("dataset", ["3sources", "msrc-v1"])
def test_paper_preset_matches_reference_accuracy(dataset):
    assert_matches_reference_accuracy("fastmice", dataset)
