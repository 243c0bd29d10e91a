"""Three tests that points form more than one blob, independent of the blob's covariance.

A blob is a sample from one unimodal distribution.
"""

from functools import cache

import numpy as np
from scipy.sparse.csgraph import connected_components

from mvbench.data.matrix import Array
from mvbench.toolkit.graphs import build_sparse_graph
from mvbench.toolkit.neighbours import find_nearest_neighbours

_TEST_SHAPES = ((1, 2), (2, 3), (3, 4), (5, 6), (8, 10), (16, 20))
"""Pairs of the number of leading components and the number of clusters to fit to them."""
_MAX_ROWS = 1000
_MIN_CLUSTER_SIZE = 3
_N_SIMULATIONS = 32
_N_INIT = 8
_N_ITER = 8
_WHITENING_ITERATIONS = 5
_BINS = (3, 5, 8, 16)
_N_NEIGHBOURS = 8
_MIN_COMPONENT_SIZE = 15
# In standard deviations. They are high because each dataset undergoes dozens of tests.
_INERTIA_Z_THRESHOLD = 4.5
_DIP_Z_THRESHOLD = 4.5


def has_low_inertia(scores: Array, min_gain: float, rng: np.random.Generator) -> bool:
    """Return whether k-means inertia on `scores` is significantly below that of a blob.

    `scores` are principal components. The inertia must also be lower by the fraction `min_gain`,
    since a large sample makes any small deviation significant.
    """
    scores = scores[:_MAX_ROWS] / scores.std(axis=0)
    for width, n_clusters in _TEST_SHAPES:
        if width <= scores.shape[1] and _MIN_CLUSTER_SIZE * n_clusters <= len(scores):
            null_mean, sd = _simulate_null_inertia(len(scores), width, n_clusters)
            gain = null_mean - _compute_log_inertia(scores[None, :, :width], n_clusters, rng)[0]
            if gain > max(_INERTIA_Z_THRESHOLD * sd, -np.log(1 - min_gain)):
                return True
    return False


def has_histogram_dip(columns: Array) -> bool:
    """Return whether any column's histogram has a bin far below a bin on each side of it."""
    # Repeated values count once, so that rounding and zero inflation create no peaks.
    for values in map(np.unique, columns.T):
        low, high = np.quantile(values, [0.002, 0.998])
        for bins in _BINS if len(values) > _BINS[-1] else ():
            # The square root of a Poisson count has a variance of 1/4.
            roots = np.sqrt(np.histogram(values, np.linspace(low, high, bins + 1))[0] + 3 / 8)
            left, right = np.maximum.accumulate(roots), np.maximum.accumulate(roots[::-1])[::-1]
            if (np.minimum(left, right) - roots).max() > _DIP_Z_THRESHOLD * np.sqrt(1 / 2):
                return True
    return False


def is_disconnected(points: Array) -> bool:
    """Return whether the nearest-neighbour graph of `points` has several large components.

    This detects curved or rare clusters. It is False in one dimension, where such gaps occur by
    chance.
    """
    distinct = np.unique(points, axis=0)
    if points.shape[1] < 2 or len(distinct) < 2 * _MIN_COMPONENT_SIZE:
        return False
    neighbours = find_nearest_neighbours(distinct, _N_NEIGHBOURS).indices
    graph = build_sparse_graph(neighbours, np.ones(neighbours.shape))
    _, components = connected_components(graph, directed=False)
    return bool((np.bincount(components) >= _MIN_COMPONENT_SIZE).sum() > 1)


@cache
def _simulate_null_inertia(n_samples: int, width: int, n_clusters: int) -> tuple[float, float]:
    """Return the mean and sd of the log inertia of blobs: uniform if `width` is 1, or normal."""
    rng, shape = np.random.default_rng(0), (_N_SIMULATIONS, n_samples, width)
    blobs = rng.random(shape) if width == 1 else rng.standard_normal(shape, dtype=np.float32)
    log_inertias = _compute_log_inertia(blobs, n_clusters, rng)
    return float(log_inertias.mean()), float(log_inertias.std(ddof=1))


def _compute_log_inertia(point_sets: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    """Return the log of the within-cluster fraction of each point set's variance.

    `point_sets` has shape (n_sets, n_samples, width).
    """
    if point_sets.shape[2] == 1:
        inertia = _compute_split_inertia(point_sets[..., 0])
    else:
        whitened = _whiten_to_sphere(point_sets)
        restarts = [_compute_kmeans_inertia(whitened, n_clusters, rng) for _ in range(_N_INIT)]
        inertia = np.min(restarts, axis=0)
    return np.asarray(np.log(inertia.clip(1e-6)))


def _compute_split_inertia(values: Array) -> Array:
    """Return the relative inertia of the best two-way split of each row of `values`.

    Each side has at least `_MIN_CLUSTER_SIZE` points.
    """
    n_samples = values.shape[1]
    ordered = np.sort(values - values.mean(axis=1, keepdims=True), axis=1).astype(float)
    left_sizes = np.arange(_MIN_CLUSTER_SIZE, n_samples - _MIN_CLUSTER_SIZE + 1)
    left_sums = ordered.cumsum(axis=1)[:, left_sizes - 1]
    between_variance = np.square(left_sums) / (left_sizes * (n_samples - left_sizes))
    return np.asarray(1 - between_variance.max(axis=1) / ordered.var(axis=1))


def _whiten_to_sphere(point_sets: Array) -> Array:
    """Return unit vectors from each point set's spatial median, after Tyler's whitening.

    Any elliptical distribution is then uniform on the sphere, whatever its covariance and tails.
    """
    for _ in range(_WHITENING_ITERATIONS):
        weights = 1 / _compute_norms(point_sets)
        point_sets = point_sets - (weights.mT @ point_sets) / weights.sum(axis=1, keepdims=True)
        unit_rows = point_sets / _compute_norms(point_sets)
        eigenvalues, axes = np.linalg.eigh(unit_rows.mT @ unit_rows)
        eigenvalues /= eigenvalues.mean(axis=1, keepdims=True)
        point_sets = point_sets @ (axes / np.sqrt(eigenvalues.clip(1e-6))[:, None])
    return np.asarray(point_sets / _compute_norms(point_sets), dtype=np.float32)


def _compute_kmeans_inertia(unit_rows: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    """Return the spherical k-means inertia of each point set, batched for speed."""
    centres = unit_rows[:, rng.choice(unit_rows.shape[1], n_clusters, replace=False)]
    for _ in range(_N_ITER):
        labels = (unit_rows @ centres.mT).argmax(axis=2)
        sums = np.eye(n_clusters, dtype=np.float32)[labels].mT @ unit_rows
        centres = sums / _compute_norms(sums)
    return np.asarray(1 - _compute_norms(sums).sum(axis=(1, 2)) / unit_rows.shape[1])


def _compute_norms(point_sets: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("cij,cij->ci", point_sets, point_sets))[..., None] + 1e-9)
