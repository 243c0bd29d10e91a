import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.spatial.distance import cdist

from mvbench.toolkit.graphs import (
    build_neighbour_graph,
    build_sparse_graph,
    compute_edge_distances,
    merge_neighbour_lists,
    normalise_graph,
)
from mvbench.toolkit.prepare import unit_rows
from mvbench.toolkit.simplex import project_onto_simplex


def test_neighbour_weights_match_closed_form():
    graph = build_neighbour_graph(np.array([[0], [1], [5]], dtype=np.float32), 1)
    near, far = np.exp(-1), np.exp(-16 / (4 * 1)) / 2
    assert graph.dtype == np.float32
    assert graph.toarray() == pytest.approx(np.array([[0, near, 0], [near, 0, far], [0, far, 0]]))


@pytest.mark.parametrize("to_format", [np.asarray, sparse.csr_array])
def test_empty_and_unrelated_documents_have_no_edges(to_format):
    # Documents of one topic have one word of three in common, so an empty document is nearer.
    documents = np.hstack([np.kron(np.eye(2), np.ones((4, 1))), np.eye(8), np.eye(8)])
    points = to_format(unit_rows(np.vstack([documents, np.zeros((6, 18))])))
    graph = build_neighbour_graph(points, 5)
    expected = np.zeros((14, 14))
    expected[:8, :8] = np.kron(np.eye(2), 1 - np.eye(4))
    assert np.array_equal(graph.toarray() > 0, expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("points", [np.ones((1, 3)), np.zeros((5, 2)), np.full((30, 2), 7.0)])
def test_graphs_of_coincident_points_are_finite(points):
    assert np.isfinite(normalise_graph(build_neighbour_graph(points)).toarray()).all()


def test_regularisation_adds_a_fraction_of_the_mean_degree():
    graph = sparse.csr_array(np.array([[0, 3.0, 0], [3, 0, 0], [0, 0, 0]]))
    assert normalise_graph(graph).toarray() == pytest.approx(graph.toarray() / 3)
    assert normalise_graph(graph, 0.5).toarray() == pytest.approx(graph.toarray() / 4)


def test_merged_lists_contain_each_neighbour_once():
    indices, is_edge = merge_neighbour_lists([np.array([[2, 1], [0, -1]]), np.array([[1], [-1]])])
    assert build_sparse_graph(indices, is_edge * 1, 3).toarray().tolist() == [[0, 1, 1], [1, 0, 0]]


@pytest.mark.parametrize("to_format", [np.asarray, sparse.csr_array])
def test_edge_distances_match_scipy_across_chunks(to_format):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(60, 20_000)) * (rng.random((60, 20_000)) < 0.01)
    points[3] = 0
    indices = rng.integers(60, size=(60, 4))
    expected = np.take_along_axis(cdist(points, points, "sqeuclidean"), indices, axis=1)
    assert compute_edge_distances(to_format(points), indices) == pytest.approx(expected, abs=1e-9)


def test_simplex_projection_matches_a_search_for_its_threshold():
    points = np.random.default_rng(0).normal(size=(20, 6))
    points[::2, 1] = -np.inf
    for point, actual in zip(points, project_onto_simplex(points), strict=True):
        threshold = optimize.brentq(lambda t, q=point: np.maximum(q - t, 0).sum() - 1, -10, 10)
        assert actual == pytest.approx(np.maximum(point - threshold, 0), abs=1e-9)
