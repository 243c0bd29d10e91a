import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from mvbench.data.matrix import dense
from mvbench.toolkit.neighbours import MAX_EXACT_ROWS, find_nearest_neighbours

LARGE_N_ROWS = MAX_EXACT_ROWS + 2000


def compute_all_distances(points, reference=None):
    pool = points if reference is None else reference
    sq_distances = cdist(dense(points), dense(pool), "sqeuclidean")
    if reference is None:
        np.fill_diagonal(sq_distances, np.inf)
    return sq_distances


def assert_exact_neighbours(result, sq_distances, n_neighbours):
    expected = np.sort(sq_distances, axis=1)[:, :n_neighbours]
    np.testing.assert_allclose(result.squared_distances, expected, atol=1e-4)
    selected = np.take_along_axis(sq_distances, result.indices, 1)
    np.testing.assert_allclose(selected, expected, atol=1e-4)
    assert all(len(set(row)) == n_neighbours for row in result.indices)


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch):
    """Return a device name. For `cuda`, the GPU code path runs on torch's CPU device."""
    if request.param == "cuda":
        monkeypatch.setattr("mvbench.toolkit.neighbours.resolve_device", lambda name: "cpu:0")
    return request.param


@pytest.mark.parametrize("to_format", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n_rows", "count"), [(2, 1), (40, 7), (1103, 1), (1103, 12)])
def test_search_is_exact_on_small_inputs(to_format, n_rows, count, device):
    rng = np.random.default_rng(n_rows)
    points, queries = (
        to_format((rng.normal(size=(n, 9)) * (rng.random((n, 9)) < 0.6)).astype(np.float32))
        for n in (n_rows, 33)
    )
    result = find_nearest_neighbours(points, count, device=device)
    assert_exact_neighbours(result, compute_all_distances(points), count)
    result = find_nearest_neighbours(queries, count, reference=points, device=device)
    assert_exact_neighbours(result, compute_all_distances(queries, points), count)


def test_neighbour_count_is_capped_by_the_row_count(device):
    line = np.array([[0.0], [1.0], [3.0]])
    result = find_nearest_neighbours(line, 10, device=device)
    assert result.indices.tolist() == [[1, 2], [0, 2], [1, 0]]
    assert result.squared_distances.tolist() == [[1, 9], [1, 4], [4, 9]]
    assert find_nearest_neighbours(line[:1], 10, device=device).indices.shape == (1, 0)


@pytest.mark.parametrize("n_rows", [50, LARGE_N_ROWS])
def test_a_duplicate_is_a_neighbour_but_a_point_itself_is_not(n_rows):
    points = np.zeros((n_rows, 3), dtype=np.float32)
    points[:20] = 1
    result = find_nearest_neighbours(points, 5)
    assert (result.indices != np.arange(n_rows)[:, None]).all()
    assert ((result.indices < 20) == (np.arange(n_rows) < 20)[:, None]).all()
    assert not result.squared_distances.any()


def test_approximate_search_has_high_recall_and_is_deterministic():
    rng = np.random.default_rng(0)
    points = (rng.normal(size=(LARGE_N_ROWS, 6)) @ rng.normal(size=(6, 80)) / 9).astype(np.float32)
    result = find_nearest_neighbours(points, 10)
    sq_distances = compute_all_distances(points[:200], points)
    selected = np.take_along_axis(sq_distances, result.indices[:200], 1)
    np.testing.assert_allclose(result.squared_distances[:200], selected, atol=1e-4)
    assert (selected <= np.sort(sq_distances, axis=1)[:, [10]]).mean() > 0.95
    assert np.array_equal(result.indices, find_nearest_neighbours(points, 10).indices)

    query_result = find_nearest_neighbours(points + np.float32(1e-3), 1, reference=points)
    assert (query_result.indices[:, 0] == np.arange(LARGE_N_ROWS)).mean() > 0.99


def test_approximate_sparse_search_finds_same_topic_documents():
    rng = np.random.default_rng(0)
    topics = rng.integers(20, size=LARGE_N_ROWS)
    topic_words = 100 * topics[:, None] + rng.integers(100, size=(LARGE_N_ROWS, 12))
    words = np.hstack([topic_words, rng.integers(50_000, size=(LARGE_N_ROWS, 12))])
    rows = np.repeat(np.arange(LARGE_N_ROWS), 24)
    text = sparse.csr_array((np.ones(words.size, np.float32), (rows, words.ravel())))
    result = find_nearest_neighbours(text, 5)
    assert (topics[result.indices] == topics[:, None]).mean() > 0.99


def test_a_search_on_the_cpu_does_not_import_torch():
    script = (
        "import sys, numpy; from mvbench.toolkit.neighbours import find_nearest_neighbours;"
        "find_nearest_neighbours(numpy.eye(3), 1); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
