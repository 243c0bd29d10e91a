"""SNF, similarity network fusion."""

from typing import ClassVar

import numpy as np

from mvbench import Array, Count, CountOrZero, Matrix, Views, row_blocks
from mvbench.toolkit.graphs import build_sparse_graph
from mvbench_baselines.shared.similarity_networks import PAPER_SETTINGS, SimilarityNetworkMethod

# The number of rows per block, so that a transposed block fits in the CPU cache.
_BLOCK_ROWS = 64


class SNF(SimilarityNetworkMethod):
    """Repeatedly replaces each view's network P_v by S_v · (the mean of the others) · S_vᵀ.

    S_v holds the view's strongest edges, so a similarity persists if several views support it.
    Spectral clustering of the mean network gives the labels.

    Wang et al., "Similarity network fusion for aggregating data types on a genomic scale", 2014.

    Parameters
    ----------
    neighbours : int
        The number of nearest neighbours of each sample in each view.
    rounds : int
        The number of diffusion iterations.
    """

    neighbours: Count = 30
    rounds: CountOrZero = 20

    presets: ClassVar = {"paper": {**PAPER_SETTINGS, "neighbours": 20, "rounds": 20}}
    search_space: ClassVar = {
        "neighbours": [10, 15, 20, 30],
        "rounds": [5, 10, 20],
        "width": [0.3, 0.5, 0.8],
        "distance": ["squared", "euclidean"],
    }

    def cluster(self, views: Views) -> Array:
        kernels = [self.compute_kernel(view, self.neighbours) for view in views]
        return self.cluster_network(fuse_networks(kernels, self.neighbours, self.rounds))


def fuse_networks(kernels: list[Array], neighbours: int, rounds: int) -> Array:
    """Return the mean network after `rounds` of diffusion. Overwrites the symmetric `kernels`."""
    networks = list(map(_normalise_network, kernels))
    knn_graphs = [_build_knn_graph(network, neighbours) for network in networks]
    others = np.empty_like(networks[0])
    for _ in range(rounds if len(networks) > 1 else 0):
        total = sum(networks[1:], networks[0])
        for network, knn_graph in zip(networks, knn_graphs, strict=True):
            # Normalisation removes any constant factor, so the others' sum replaces their mean.
            _diffuse_network(knn_graph, np.subtract(total, network, out=others), out=network)
            _normalise_network(network)
    return _normalise_network(sum(networks[1:], networks[0]))


def _normalise_network(network: Array) -> Array:
    """Normalise `network` in place, and return it.

    Each row gets ½ on the diagonal and ½ over its other entries, and the result is symmetrised.
    """
    np.fill_diagonal(network, 0)
    sums = network.sum(axis=1)
    scales = 0.25 / np.where(sums > 0, sums, 1)
    for rows in row_blocks(len(network), 1, cells=_BLOCK_ROWS):
        network[rows] *= scales[rows, None] + scales
    np.fill_diagonal(network, 0.5)
    return network


def _build_knn_graph(network: Array, k: int) -> Matrix:
    k = min(k, len(network))
    indices = np.argpartition(network, -k, axis=1)[:, -k:]
    weights = np.take_along_axis(network, indices, axis=1)
    return build_sparse_graph(indices, weights / weights.sum(axis=1, keepdims=True))


def _diffuse_network(graph: Matrix, network: Array, out: Array) -> None:
    """Write S P Sᵀ to `out`, for `graph` S and `network` P. Only one triangle is computed."""
    for rows in row_blocks(len(network), 1, cells=_BLOCK_ROWS):
        block = graph[rows.start :] @ np.ascontiguousarray((graph[rows] @ network).T)
        out[rows.start :, rows], out[rows, rows.start :] = block, block.T
