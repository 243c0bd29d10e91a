"""Row sampling that includes every cluster."""

import numpy as np

from mvbench.data.matrix import Array


def sample_stratified(
    labels: Array, size: int, min_per_cluster: int, rng: np.random.Generator
) -> Array:
    """Return `size` random row indices, plus enough for `min_per_cluster` in each cluster.

    The indices are shuffled.

    >>> labels = np.repeat([0, 1, 2], [1000, 5, 2])
    >>> np.bincount(labels[sample_stratified(labels, 10, 3, np.random.default_rng(0))]).tolist()
    [10, 3, 2]
    """
    sizes, order = np.bincount(labels), rng.permutation(len(labels))
    positions = np.argsort(labels[order], kind="stable")
    ranks = np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes)
    is_selected = (positions < size) | (ranks < min_per_cluster)
    return np.asarray(rng.permutation(order[positions[is_selected]]))
