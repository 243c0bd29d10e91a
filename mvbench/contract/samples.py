"""Small synthetic views for the contract checks."""

import numpy as np

from mvbench.data.matrix import Array

N_CLUSTERS = 4
N_SAMPLES = 160
CLASSES = np.repeat(np.arange(N_CLUSTERS), N_SAMPLES // N_CLUSTERS)
PERMUTATION = np.random.default_rng(0).permutation(N_SAMPLES)


def make_blob_views(n_views: int, separation: float) -> list[Array]:
    """Return Gaussian clusters, sorted by class as in most public datasets.

    `separation` is the norm of each cluster's mean, so 0 gives pure noise.
    """
    rng = np.random.default_rng(1)
    views = []
    for view in range(n_views):
        width = 12 + 4 * view
        directions = np.linalg.qr(rng.normal(size=(width, N_CLUSTERS)))[0].T
        views.append(separation * directions[CLASSES] + rng.normal(size=(N_SAMPLES, width)))
    return views


def make_count_views(n_views: int) -> list[Array]:
    """Return word counts that are mostly zero, with a higher rate for each class's own words."""
    rng = np.random.default_rng(2)
    is_class_word = np.arange(300) % N_CLUSTERS == CLASSES[:, None]
    return [rng.poisson(np.where(is_class_word, 0.3, 0.005)).astype(float) for _ in range(n_views)]


def shuffle_rows(views: list[Array]) -> list[Array]:
    return [view[PERMUTATION] for view in views]
