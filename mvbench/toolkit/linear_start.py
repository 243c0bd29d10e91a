"""A label-free linear embedding: the baseline `linear-start`, and an initialisation for networks.

The views are partly whitened and concatenated, which emphasises their common structure, as in ridge
CCA. Each sample is averaged with its neighbours, and each view is regressed on the principal
components of the result.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse

from mvbench.data.matrix import Array
from mvbench.toolkit.cca import whiten_scores
from mvbench.toolkit.directions import normalise_rows
from mvbench.toolkit.graphs import build_sparse_graph
from mvbench.toolkit.neighbours import find_nearest_neighbours
from mvbench.toolkit.pca import compute_pca

_MAX_NEIGHBOURS = 30
_SMOOTHING_STEPS = 2
_RIDGE = 0.1


def get_init_sample_size(n_clusters: int) -> int:
    """Return the number of samples that suffices to fit an initialisation for `n_clusters`."""
    return max(10_000, 100 * n_clusters)


def get_code_width(n_clusters: int) -> int:
    """Return the number of columns of a code that is to be partitioned into `n_clusters`."""
    return min(3 * n_clusters, 128)


def fit_linear_maps(
    scores: Sequence[Array], n_clusters: int, width: int, rng: np.random.Generator
) -> tuple[list[Array], Array]:
    """Fit a linear map from each view into a common code space.

    Parameters
    ----------
    scores : sequence of ndarray of shape (n_samples, view width)
        The PCA scores of each view.
    n_clusters : int
        The number of clusters.
    width : int
        The number of columns of a code, which are in descending order of variance.
    rng : numpy.random.Generator
        The source of random numbers.

    Returns
    -------
    maps : list of ndarray of shape (view width, width)
        The map of each view. The codes have about the same norm as the rows of `scores`.
    neighbours : ndarray of shape (n_samples, 1 + n_neighbours)
        The row index of each sample, followed by those of its neighbours, nearest first.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> scores = [rng.normal(size=(60, w)).astype(np.float32) for w in (4, 9)]
    >>> maps, neighbours = fit_linear_maps(scores, 2, 6, rng)
    >>> [matrix.shape for matrix in maps], neighbours.shape
    ([(4, 6), (9, 6)], (60, 11))
    """
    concatenated = np.hstack([whiten_scores(view) for view in scores])
    n_samples = len(concatenated)
    embedding = normalise_rows(compute_pca(concatenated, get_code_width(n_clusters), rng))
    n_neighbours = min(_MAX_NEIGHBOURS, max(n_samples // (3 * n_clusters), 1))
    nearest = find_nearest_neighbours(embedding, n_neighbours).indices

    target = compute_pca(_smooth_over_neighbours(concatenated, nearest), width, rng)
    squared_norm = np.mean([np.square(view).sum() for view in scores])
    target *= np.sqrt(squared_norm / max(np.square(target).sum(), 1e-30))
    target = np.pad(target, [(0, 0), (0, width - target.shape[1])])
    # Each view's penalty is averaged over the number of columns of the widest view.
    max_width = max(view.shape[1] for view in scores)
    maps = [fit_ridge(view, target, _RIDGE * view.shape[1] / max_width) for view in scores]
    return maps, np.hstack([np.arange(n_samples)[:, None], nearest])


def fit_ridge(inputs: Array, targets: Array, ridge: float) -> Array:
    """Return the float32 coefficients of the ridge regression of `targets` on `inputs`.

    The penalty is `ridge` times the mean squared column norm of `inputs`.
    """
    scatter = (inputs.T @ inputs).astype(float)
    scatter[np.diag_indices_from(scatter)] += ridge * scatter.diagonal().mean() + 1e-12
    return np.asarray(linalg.solve(scatter, inputs.T @ targets, assume_a="pos"), dtype=np.float32)


def _smooth_over_neighbours(points: Array, neighbours: Array) -> Array:
    adjacency = build_sparse_graph(neighbours, np.ones(neighbours.shape, dtype=np.float32))
    adjacency = adjacency + adjacency.T + sparse.eye_array(len(points), dtype=np.float32)
    for _ in range(_SMOOTHING_STEPS):
        points = adjacency @ points / adjacency.sum(axis=1)[:, None]
    return points
