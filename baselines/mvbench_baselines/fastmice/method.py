"""FastMICE, an ensemble of anchor-graph cuts over random groups of views."""

from math import ceil
from typing import ClassVar

import numpy as np
from scipy import sparse

from mvbench import Array, Count, Matrix, Method, Views
from mvbench.toolkit.eigen import compute_top_eigenpairs
from mvbench.toolkit.graphs import build_sparse_graph
from mvbench.toolkit.kmeans import compute_cluster_means, kmeans, run_lloyd
from mvbench.toolkit.neighbours import compute_squared_norms, find_nearest_neighbours
from mvbench.toolkit.prepare import unit_rows
from mvbench_baselines.shared.text import detect_text_views

_FEATURE_FRACTION_RANGE = (0.2, 0.8)
_ROWS_PER_ANCHOR = 10
# Few Lloyd iterations are deliberate: unconverged base clusterings keep the ensemble diverse.
_BASE_ITERATIONS = 5


class FastMICE(Method):
    """Minimises the normalised cut of a bipartite graph of samples and base clusters.

    Each base clustering cuts a graph between samples and anchors, built on a random fraction of the
    features of a random group of views.

    Huang, Wang and Lai, "Fast Multi-view Clustering via Ensembles: Towards Scalability,
    Superiority, and Simplicity", IEEE TKDE, 2023.

    Parameters
    ----------
    members : int
        The number of base clusterings in the ensemble.
    anchors : int
        The number of anchors of each base clustering.
    neighbours : int
        The number of nearest anchors of each sample in a base clustering.
    anchor_iterations : int
        The number of k-means iterations that position the anchors.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster label of each sample.
    embedding_ : ndarray of shape (n_samples, width)
        The learnt representation of each sample.
    """

    members: Count = 20
    anchors: Count = 1000
    neighbours: Count = 20
    anchor_iterations: Count = 2

    presets: ClassVar = {
        "paper": {
            "preprocess": "none",
            "members": 20,
            "anchors": 1000,
            "neighbours": 5,
            "anchor_iterations": 5,
        }
    }
    search_space: ClassVar = {"anchors": [100, 250, 500, 1000], "neighbours": [3, 5, 10, 20]}

    def cluster(self, views: Views) -> Array:
        labels = np.column_stack([self._fit_base_clustering(views) for _ in range(self.members)])
        stride = int(labels.max()) + 1
        indices = labels + stride * np.arange(self.members)
        weights = np.ones(labels.shape, dtype=np.float32)
        graph = build_sparse_graph(indices, weights, stride * self.members)
        self.embedding_ = compute_transfer_cut(graph, self.n_clusters, self.rng_)
        return kmeans(self.embedding_, self.n_clusters, self.rng_).labels

    def _fit_base_clustering(self, views: Views) -> Array:
        rng, n_samples = self.rng_, views.n_samples
        group = rng.permutation(len(views))[: rng.integers(1, len(views) + 1)].tolist()
        n_clusters = min(int(rng.integers(self.n_clusters, 2 * self.n_clusters + 1)), n_samples)
        anchors = ceil(min(self.anchors, n_samples) / len(group))
        neighbours = ceil(self.neighbours / len(group))
        is_text = detect_text_views(views)
        blocks = [
            self._build_anchor_graph(views[v], is_text[v], anchors, neighbours) for v in group
        ]
        points = compute_transfer_cut(sparse.hstack(blocks, format="csr"), n_clusters, rng)
        centres = points[rng.choice(n_samples, n_clusters, replace=False)]
        return run_lloyd(points, centres, _BASE_ITERATIONS).labels

    def _build_anchor_graph(
        self, view: Matrix, is_text: bool, n_anchors: int, neighbours: int
    ) -> Matrix:
        rng, (n_samples, width) = self.rng_, view.shape
        permutation = rng.permutation(width)
        columns = np.sort(permutation[: ceil(width * rng.uniform(*_FEATURE_FRACTION_RANGE))])
        view = view[:, columns] if sparse.issparse(view) else view.take(columns, axis=1)
        view = unit_rows(view) if is_text else view
        sample = view[rng.choice(n_samples, min(n_samples, _ROWS_PER_ANCHOR * n_anchors), False)]
        anchors = sample[:n_anchors]
        for _ in range(self.anchor_iterations):
            reference = _prepare_anchors(anchors, is_text)
            labels = find_nearest_neighbours(sample, 1, reference=reference).indices[:, 0]
            unique_labels, labels = np.unique(labels, return_inverse=True)
            anchors = compute_cluster_means(sample, labels, len(unique_labels))
        anchors = _prepare_anchors(anchors, is_text)
        indices, squared = find_nearest_neighbours(
            view, neighbours, reference=anchors, device=self.device
        )
        if is_text:
            cosines = (compute_squared_norms(view)[:, None] + 1 - squared) / 2
            weights = np.where(cosines > 1e-5, cosines, 0)
        else:
            bandwidth = float(np.sqrt(squared).mean()) or 1.0
            # Rows are normalised next, so subtracting the nearest distance only prevents underflow.
            weights = np.exp((squared[:, :1] - squared) / (2 * bandwidth**2))
        return build_sparse_graph(indices, unit_rows(weights), anchors.shape[0])


def _prepare_anchors(anchors: Matrix, is_text: bool) -> Matrix:
    """Return `anchors`, as unit-norm rows if `is_text`, so the nearest has the highest cosine."""
    if not is_text:
        return anchors
    is_nonzero = compute_squared_norms(anchors) > 0
    return unit_rows(anchors[is_nonzero]) if is_nonzero.any() else anchors


def compute_transfer_cut(graph: Matrix, n_components: int, rng: np.random.Generator) -> Array:
    """Return the samples' spectral embedding in the bipartite `graph` (n_samples, n_anchors).

    The eigenproblem is solved among the anchors.
    """
    transitions = _invert_degrees(graph.sum(axis=1), 1) @ graph
    scale = _invert_degrees(graph.sum(axis=0), 0.5)
    anchor_graph = sparse.csr_array(scale @ (graph.T @ transitions) @ scale)
    _, vectors = compute_top_eigenpairs(anchor_graph, n_components, rng, tolerance=1e-3)
    return np.asarray(unit_rows(transitions @ (scale @ vectors)))


def _invert_degrees(degrees: Array, power: float) -> Matrix:
    return sparse.diags_array(np.where(degrees > 0, degrees, np.inf) ** -power)
