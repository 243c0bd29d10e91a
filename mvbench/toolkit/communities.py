"""Quality measures and refinement of a graph's partition into communities."""

from collections.abc import Iterator

import numpy as np
from scipy.special import entr

from mvbench.data.matrix import Array, Matrix


def encode_one_hot(labels: Array, n_clusters: int) -> Array:
    """Return the float32 indicator matrix of `labels`, with shape (n_samples, `n_clusters`)."""
    return np.asarray(np.eye(n_clusters, dtype=np.float32)[labels])


def compute_mixing_matrix(memberships: Array, propagated: Array) -> Array:
    """Return the fraction of the total edge weight between each pair of clusters.

    Parameters
    ----------
    memberships : ndarray of shape (n_samples, n_clusters)
        The one-hot or soft labels.
    propagated : ndarray of shape (n_samples, n_clusters)
        The product `graph @ memberships`.

    Returns
    -------
    ndarray of shape (n_clusters, n_clusters)
        The mixing matrix, which sums to 1.
    """
    mixing = np.maximum(memberships.T @ propagated, 0).astype(np.float64)
    return np.asarray(mixing / max(mixing.sum(), 1e-30))


def compute_graph_mixing(graph: Matrix, labels: Array) -> Array:
    """Return the mixing matrix of `graph` for the integer `labels`; see `compute_mixing_matrix`."""
    one_hot = encode_one_hot(labels, labels.max() + 1)
    return compute_mixing_matrix(one_hot, graph @ one_hot)


def compute_modularity(mixing: Array) -> float:
    """Return the fraction of edge weight within clusters in `mixing`, minus its chance level."""
    return float(np.trace(mixing) - np.square(mixing.sum(axis=1)).sum())


def compute_entropy(probabilities: Array) -> float:
    """Return the Shannon entropy of `probabilities`, in nats."""
    return float(entr(probabilities).sum())


def compute_mutual_info(joint: Array) -> float:
    """Return the mutual information of the 2-D distribution `joint`, in nats.

    For a mixing matrix, that is the information between the clusters at the two ends of an edge.
    """
    marginal_entropies = compute_entropy(joint.sum(axis=0)) + compute_entropy(joint.sum(axis=1))
    return max(marginal_entropies - compute_entropy(joint), 0)


def compute_max_conductance(mixing: Array) -> float:
    """Return the largest fraction of a cluster's edge weight in `mixing` that leaves it."""
    return float(1 - (np.diag(mixing) / np.maximum(mixing.sum(axis=1), 1e-30)).min())


def propagate_labels(graph: Matrix, labels: Array, max_iter: int = 5) -> Array:
    """Move each sample repeatedly to the cluster that has most of its edge weight.

    Parameters
    ----------
    graph : matrix of shape (n_samples, n_samples)
        The edge weights.
    labels : ndarray of shape (n_samples,)
        The initial labels.
    max_iter : int
        The maximum number of iterations. It stops before an iteration that would empty a cluster.

    Returns
    -------
    ndarray of shape (n_samples,)
        The labels, numbered from 0.
    """
    clusters, labels = np.unique(labels, return_inverse=True)
    for _ in range(max_iter):
        updated = (graph @ encode_one_hot(labels, len(clusters))).argmax(axis=1)
        if np.array_equal(updated, labels) or len(np.unique(updated)) < len(clusters):
            break
        labels = updated
    return labels


def iter_cluster_merges(graph: Matrix, labels: Array, size_exponent: float) -> Iterator[Array]:
    """Merge the best pair of clusters repeatedly, until one cluster remains.

    The best pair maximises Σ volume^`size_exponent` · (internal weight / volume − volume).

    Parameters
    ----------
    graph : matrix of shape (n_samples, n_samples)
        The edge weights.
    labels : ndarray of shape (n_samples,)
        The initial labels, numbered from 0.
    size_exponent : float
        0 gives the normalised cut, which ignores cluster size, and 1 gives modularity.

    Yields
    ------
    ndarray of shape (n_samples,)
        `labels`, and then the labels after each merge.
    """

    def compute_quality(internal: Array, volume: Array) -> Array:
        return np.asarray(volume**size_exponent * (internal / volume - volume))

    mixing = compute_graph_mixing(graph, labels)
    yield labels
    while len(mixing) > 1:
        internal, volume = np.diag(mixing), mixing.sum(axis=1) + 1e-12
        quality = compute_quality(internal, volume)
        merged_internal = internal[:, None] + internal + 2 * mixing
        merged_quality = compute_quality(merged_internal, volume[:, None] + volume)
        gains = merged_quality - quality[:, None] - quality
        np.fill_diagonal(gains, -np.inf)
        target, source = sorted(divmod(int(gains.argmax()), len(mixing)))
        mixing[target] += mixing[source]
        mixing[:, target] += mixing[:, source]
        mixing = np.delete(np.delete(mixing, source, axis=0), source, axis=1)
        labels = np.where(labels == source, target, labels - (labels > source))
        yield labels
