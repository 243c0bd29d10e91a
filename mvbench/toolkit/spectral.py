"""The spectral embedding of a graph."""

import numpy as np

from mvbench.data.matrix import Array, Matrix
from mvbench.toolkit.eigen import compute_top_eigenpairs
from mvbench.toolkit.graphs import normalise_graph
from mvbench.toolkit.prepare import unit_rows


def compute_spectral_embedding(
    graph: Matrix, n_components: int, rng: np.random.Generator, regularisation: float = 0.0
) -> Array:
    """Return the spectral embedding of Ng, Jordan and Weiss.

    Parameters
    ----------
    graph : sparse matrix of shape (n_samples, n_samples)
        The symmetric edge weights.
    n_components : int
        The number of eigenvectors.
    rng : numpy.random.Generator
        The source of random numbers.
    regularisation : float
        The fraction of the mean degree that is added to every degree.

    Returns
    -------
    ndarray of shape (n_samples, n_components)
        The leading eigenvectors of the normalised graph, with each row scaled to norm 1.

    Examples
    --------
    >>> two_pairs = sparse.csr_array(np.kron(np.eye(2), np.ones((2, 2))))
    >>> rows = compute_spectral_embedding(two_pairs, 2, np.random.default_rng(0))
    >>> abs(rows @ rows[0]).round().tolist()
    [1.0, 1.0, 0.0, 0.0]
    """
    normalised = normalise_graph(graph, regularisation).astype(np.float32)
    _, vectors = compute_top_eigenpairs(normalised, n_components, rng)
    return np.asarray(unit_rows(vectors))
