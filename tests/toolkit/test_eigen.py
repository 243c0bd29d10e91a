import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from mvbench.protocol.metrics import compute_scores
from mvbench.toolkit.eigen import compute_top_eigenpairs, orthonormalise_columns
from mvbench.toolkit.graphs import build_neighbour_graph, normalise_graph
from mvbench.toolkit.kmeans import kmeans
from mvbench.toolkit.spectral import compute_spectral_embedding


def make_component_graph(n_components, size):
    offsets = 100 * np.repeat(np.arange(n_components), size)[:, None]
    points = np.random.default_rng(0).normal(size=(n_components * size, 3)) + offsets
    return build_neighbour_graph(points, 6)


def make_symmetric_matrix(eigenvalues):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(len(eigenvalues),) * 2))[0]
    return (basis * eigenvalues) @ basis.T


OPERATORS = {
    "connected graph": lambda: normalise_graph(make_component_graph(1, 400)),
    "as many components as vectors": lambda: normalise_graph(make_component_graph(8, 50)),
    "more components than the block": lambda: normalise_graph(make_component_graph(40, 10)),
    "negated Laplacian": lambda: -sparse.csgraph.laplacian(make_component_graph(3, 130)),
    "one dominant value": lambda: make_symmetric_matrix(np.r_[1, 0.01 * 0.9 ** np.arange(299)]),
    "large negative values": lambda: make_symmetric_matrix(np.linspace(-20, 1, 300)),
    "low rank": lambda: make_symmetric_matrix(np.r_[3, 2, 1, np.zeros(297)]),
    "identity": lambda: sparse.eye_array(300, format="csr"),
    "zero": lambda: sparse.csr_array((300, 300)),
    "small": lambda: make_symmetric_matrix(np.arange(9.0)),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", OPERATORS)
def test_eigenpairs_match_a_dense_solver(name, dtype):
    matrix = OPERATORS[name]().astype(dtype)
    spectrum = np.linalg.eigvalsh(matrix @ np.eye(matrix.shape[0]))
    scale = max(np.abs(spectrum).max(), 1e-9)
    values, vectors = compute_top_eigenpairs(aslinearoperator(matrix), 8, np.random.default_rng(1))
    assert values == pytest.approx(spectrum[::-1][:8], abs=2e-5 * scale)
    assert vectors.T @ vectors == pytest.approx(np.eye(8), abs=1e-4)
    assert np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max() <= 3e-4 * scale


def test_exact_init_stays_exact_at_a_loose_tolerance():
    matrix = normalise_graph(make_component_graph(1, 400))
    expected, init = (array[..., -5:] for array in np.linalg.eigh(matrix.toarray()))
    rng = np.random.default_rng(0)
    values, _ = compute_top_eigenpairs(matrix, 5, rng, init=init, tolerance=0.5)
    assert values == pytest.approx(expected[::-1], abs=1e-9)


def test_orthonormalisation_preserves_small_columns_and_zeroes_dependent_ones():
    columns = np.random.default_rng(0).normal(size=(50, 3)) * [1, 1e-8, 1e8]
    basis = orthonormalise_columns(np.column_stack([columns, columns[:, 0], np.zeros(50)]))
    assert basis.T @ basis == pytest.approx(np.diag([1.0, 1, 1, 0, 0]), abs=1e-9)
    assert basis @ (basis.T @ columns[:, 1]) == pytest.approx(columns[:, 1], abs=1e-15)


def test_the_embedding_separates_every_component():
    rng = np.random.default_rng(0)
    embedding = compute_spectral_embedding(make_component_graph(30, 20), 30, rng)
    labels = kmeans(embedding, 30, rng).labels
    assert compute_scores(np.repeat(np.arange(30), 20), labels)["acc"] == 1
