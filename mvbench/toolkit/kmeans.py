"""k-means with restarts selected by inertia, in time linear in the number of rows."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from mvbench.data.matrix import Array, Matrix, dense
from mvbench.toolkit.pca import compute_pca

_RESTART_SAMPLE_SIZE = 10_000
_RESTART_ITERATIONS = 25
_RESTART_WIDTH = 32


class KMeansResult(NamedTuple):
    """The result of a k-means fit.

    Attributes
    ----------
    labels : ndarray of shape (n_samples,)
        The cluster of each row.
    centres : ndarray of shape (n_clusters, width)
        The cluster centres.
    inertia : float
        The sum of the squared distances from each row to its centre.
    """

    labels: Array
    centres: Array
    inertia: float


def kmeans(
    points: Matrix, n_clusters: int, rng: np.random.Generator, restarts: int = 10
) -> KMeansResult:
    """Cluster `points` by k-means, from the best of several greedy k-means++ initialisations.

    The restarts are compared on a subsample if there are many rows, and on principal components if
    there are many columns. The best is then refined on all rows and columns.

    Parameters
    ----------
    points : matrix of shape (n_samples, width)
        The dense or sparse rows to cluster.
    n_clusters : int
        The number of clusters.
    rng : numpy.random.Generator
        The source of random numbers.
    restarts : int
        The number of initialisations.

    Returns
    -------
    KMeansResult
        The labels, centres and inertia.

    Examples
    --------
    >>> points = np.array([[0.0, 0], [0, 1], [9, 0], [9, 1]], dtype=np.float32)
    >>> sorted(kmeans(points, 2, np.random.default_rng(0)).centres.tolist())
    [[0.0, 0.5], [9.0, 0.5]]
    """
    sample_size = max(_RESTART_SAMPLE_SIZE, 100 * n_clusters)
    is_sampled = points.shape[0] > sample_size
    sample = points
    if is_sampled:
        sample = points[rng.choice(points.shape[0], sample_size, replace=False)]
    width = max(_RESTART_WIDTH, 2 * n_clusters)
    sketch = compute_pca(sample, width, rng) if points.shape[1] > 4 * width else dense(sample)
    sketch = (sketch - sketch.mean(axis=0, dtype=np.float64)).astype(np.float32)
    inits = _init_kmeans_plusplus(sketch, n_clusters, restarts, rng)
    fits = (run_lloyd(sketch, sketch[rows], _RESTART_ITERATIONS, tolerance=1e-3) for rows in inits)
    best = min(fits, key=lambda result: result.inertia)
    centres = dense(compute_cluster_means(sample, best.labels, n_clusters))
    return run_lloyd(points, centres, 30 if is_sampled else 100)


def run_lloyd(
    points: Matrix, centres: Array, max_iter: int, tolerance: float = 1e-4
) -> KMeansResult:
    """Run Lloyd's algorithm, which is deterministic.

    Parameters
    ----------
    points : matrix of shape (n_samples, width)
        The dense or sparse rows to cluster.
    centres : ndarray of shape (n_clusters, width)
        The initial centres.
    max_iter : int
        The maximum number of iterations.
    tolerance : float
        The convergence tolerance, as `tol` in scikit-learn's `KMeans`.

    Returns
    -------
    KMeansResult
        The labels, centres and inertia.
    """
    if sparse.issparse(points):
        # scikit-learn accepts only 32-bit indices.
        indices = sparse.safely_cast_index_arrays(points, np.int32)
        points = sparse.csr_array((points.data, *indices), shape=points.shape)
    model = KMeans(
        len(centres), init=centres, n_init=1, max_iter=max_iter, tol=tolerance, random_state=0
    )
    with warnings.catch_warnings():
        # It is not an error if the data has fewer distinct points than clusters.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(points)
    return KMeansResult(model.labels_, model.cluster_centers_, float(model.inertia_))


def compute_cluster_means(points: Matrix, labels: Array, n_clusters: int) -> Matrix:
    """Return the mean of `points` for each of `n_clusters` values of `labels`.

    An empty cluster has a row of zeros. The result is sparse if `points` is.
    """
    weights = 1 / np.bincount(labels, minlength=n_clusters)[labels]
    weights = weights.astype(np.result_type(points.dtype, np.float32))
    coordinates = labels, np.arange(len(labels))
    return sparse.csr_array((weights, coordinates), shape=(n_clusters, len(labels))) @ points


def _init_kmeans_plusplus(
    points: Array, n_clusters: int, restarts: int, rng: np.random.Generator
) -> Array:
    """Return the row indices of the initial centres, with shape (`restarts`, `n_clusters`).

    For each centre, one matrix product serves all restarts.
    """
    squared_norms = np.einsum("ij,ij->i", points, points)[:, None]
    ones = np.ones_like(squared_norms)
    # A row of `left` times a column of `right` is a squared distance.
    left = np.hstack([-2 * points, squared_norms, ones])
    right = np.hstack([points, ones, squared_norms]).T.copy()
    n_trials, runs = 2 + int(np.log(n_clusters)), np.arange(restarts)
    indices = np.empty((restarts, n_clusters), dtype=int)
    indices[:, 0] = rng.integers(len(points), size=restarts)
    min_distances = left[indices[:, 0]] @ right
    for centre in range(1, n_clusters):
        cumulative = np.maximum(min_distances, 0).cumsum(axis=1)
        draws = rng.random((restarts, n_trials), dtype=np.float32) * cumulative[:, -1:]
        candidates = np.array(list(map(np.searchsorted, cumulative, draws, strict=True)))
        distances = (left[candidates.ravel()] @ right).reshape(restarts, n_trials, -1)
        np.minimum(distances, min_distances[:, None], out=distances)
        best = (distances @ ones[:, 0]).argmin(axis=1)
        indices[:, centre], min_distances = candidates[runs, best], distances[runs, best]
    return indices
