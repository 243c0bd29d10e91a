"""Discretisation of a spectral embedding by rotation towards the coordinate axes (Yu and Shi)."""

import numpy as np

from mvbench.data.matrix import Array

_MAX_ITER = 20


def discretise_embedding(embedding: Array, rng: np.random.Generator, n_init: int = 10) -> Array:
    """Return the labels of the rotation that best aligns `embedding` with the coordinate axes.

    Parameters
    ----------
    embedding : ndarray of shape (n_samples, n_clusters)
        The spectral embedding, with rows of norm 1.
    rng : numpy.random.Generator
        The source of random numbers.
    n_init : int
        The number of initialisations. The first uses the middle row, as in SNFtool, and the others
        use random rows.

    Returns
    -------
    ndarray of shape (n_samples,)
        The labels. A cluster may be empty.

    Examples
    --------
    >>> rows = np.array([[0.8, 0.6], [0.8, 0.6], [-0.6, 0.8], [-0.6, 0.8]])
    >>> discretise_embedding(rows, np.random.default_rng(0), n_init=1).tolist()
    [0, 0, 1, 1]
    """
    rows = embedding.astype(np.float64)
    init_indices = [max(round(len(rows) / 2) - 1, 0), *rng.integers(len(rows), size=n_init - 1)]
    results = (_fit_rotation(rows, index) for index in init_indices)
    return max(results, key=lambda result: result[0])[1]


def _fit_rotation(rows: Array, init_index: int) -> tuple[float, Array]:
    """Return the sum of each row's cosine with its assigned axis, and the labels.

    The initial axes are `rows[init_index]` and further rows that are nearly orthogonal to it.
    """
    n_clusters = rows.shape[1]
    axes, overlap = [rows[init_index]], np.zeros(len(rows))
    for _ in range(n_clusters - 1):
        overlap += abs(rows @ axes[-1])
        axes.append(rows[overlap.argmin()])
    rotation, objective = np.transpose(axes), 0.0
    for _ in range(_MAX_ITER):
        labels = (rows @ rotation).argmax(axis=1)
        left, singular_values, right = np.linalg.svd(rows.T @ np.eye(n_clusters)[labels])
        if singular_values.sum() == objective:
            break
        rotation, objective = left @ right, singular_values.sum()
    return objective, labels
