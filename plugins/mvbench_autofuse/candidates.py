"""Generation of the candidate partitions from which autofuse selects one."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator

from mvbench import Array
from mvbench.toolkit.communities import iter_cluster_merges, propagate_labels
from mvbench.toolkit.eigen import compute_top_eigenpairs
from mvbench.toolkit.fusion import ViewFusion
from mvbench.toolkit.graphs import normalise_graph
from mvbench.toolkit.kmeans import kmeans
from mvbench.toolkit.pca import compute_pca
from mvbench.toolkit.prepare import unit_rows
from mvbench_autofuse.cotraining import co_train_labels

_TOLERANCE = 3e-3
_BLEND_NAME = "a blend of all fusions"


class Candidate(NamedTuple):
    """A partition, the embedding that it came from, and whether co-training refined it."""

    labels: Array
    embedding: Array
    is_co_trained: bool = False


def get_subcluster_count(n_clusters: int) -> int:
    """Return the number of subclusters that are merged into `n_clusters` clusters."""
    return n_clusters + min(n_clusters, 20) + 2


def propose_candidates(
    fusion: ViewFusion, n_clusters: int, rng: np.random.Generator
) -> tuple[dict[str, Candidate], float]:
    """Partition the samples of `fusion` into at most `n_clusters` clusters in several ways.

    Return the candidates by name, and the smallest Laplacian eigenvalue after the first
    `n_clusters`.
    """
    n_subclusters = min(get_subcluster_count(n_clusters), fusion.codes.n_samples)
    graph = fusion.graph
    values, spectral = compute_top_eigenpairs(
        normalise_graph(graph), n_subclusters, rng, tolerance=_TOLERANCE
    )
    wide_embeddings = {
        "the mean graph": spectral,
        "the smoothed features": fusion.compute_smoothed_pca(n_subclusters, rng),
    }
    embeddings = {name: unit_rows(x[:, :n_clusters]) for name, x in wide_embeddings.items()}
    embeddings |= _compute_graph_embeddings(fusion, spectral[:, :n_clusters], rng)
    linear = [unit_rows(x[:, :n_clusters]) for x in (fusion.concatenated, fusion.variates)]
    blend = compute_pca(np.hstack([*embeddings.values(), *linear]), n_clusters, rng)
    embeddings = {_BLEND_NAME: unit_rows(blend), **embeddings}

    def run_kmeans(points: Array, k: int) -> Array:
        return kmeans(points, k, rng, restarts=3 if k <= n_clusters < 30 else 1).labels

    candidates = {
        name: Candidate(propagate_labels(graph, run_kmeans(points, n_clusters)), points)
        for name, points in embeddings.items()
    }
    # In noisy data, centres are more reliable than neighbours, so these labels are not propagated.
    components = fusion.concatenated[:, : max(n_clusters - 1, 1)]
    labels = np.unique(run_kmeans(components, n_clusters), return_inverse=True)[1]
    candidates["the joined views' principal components"] = Candidate(labels, components)
    for name, points in zip(wide_embeddings, map(unit_rows, wide_embeddings.values()), strict=True):
        subclusters = propagate_labels(graph, run_kmeans(points, n_subclusters), max_iter=2)
        for size_name, exponent in (("any size", 0.0), ("like size", 0.5)):
            merges = iter_cluster_merges(graph, subclusters, exponent)
            labels = propagate_labels(graph, next(m for m in merges if m.max() < n_clusters))
            candidates[f"pieces of {name}, merged to {size_name}"] = Candidate(labels, points)

    init_labels, embedding, _ = candidates[_BLEND_NAME]
    for size_name, equal_sizes in (("any size", False), ("equal size", True)):
        labels = co_train_labels(fusion, init_labels, equal_sizes=equal_sizes)
        candidates[f"the blend, co-trained to {size_name}"] = Candidate(labels, embedding, True)
    next_eigenvalue = 1 - float(values[n_clusters]) if n_subclusters > n_clusters else 0.0
    return candidates, next_eigenvalue


def _compute_graph_embeddings(
    fusion: ViewFusion, init: Array, rng: np.random.Generator
) -> dict[str, Array]:
    operators = {
        "the sum of the views' graphs": normalise_graph(fusion.summed_graph),
        "the graph of the joined views": normalise_graph(fusion.concatenated_graph),
        "the graph of what the views share": normalise_graph(fusion.variate_graph),
    }
    if len(fusion.codes) > 1:
        diffuse = fusion.diffuse_across_views
        operators["walks from view to view"] = LinearOperator(
            fusion.graph.shape, matvec=diffuse, matmat=diffuse, dtype=np.float32
        )
    solve = partial(compute_top_eigenpairs, k=init.shape[1], rng=rng, tolerance=_TOLERANCE)
    return {name: unit_rows(solve(operator, init=init)[1]) for name, operator in operators.items()}
