"""GMC, which learns one graph with exactly as many connected components as clusters."""

from typing import Any, ClassVar, Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mvbench import Array, Count, Matrix, Method, Views, row_blocks
from mvbench.toolkit import graphs
from mvbench.toolkit.eigen import compute_top_eigenpairs
from mvbench.toolkit.kmeans import kmeans
from mvbench.toolkit.neighbours import compute_squared_norms, find_nearest_neighbours
from mvbench.toolkit.prepare import unit_rows
from mvbench.toolkit.simplex import project_onto_simplex

_SPARSE_CANDIDATES = 4


class GMC(Method):
    """Minimises Σ_v [Σ_ij e_vij S_vij + β‖S_v‖² + w_v‖U − S_v‖²] + 2λ tr(Fᵀ L_U F).

    e holds squared distances, and the rows of each view's graph S_v and of the fused graph U lie on
    the simplex. λ is adjusted until U has `n_clusters` connected components, which are the
    clusters.

    Wang, Yang and Liu, "GMC: Graph-Based Multi-View Clustering", IEEE TKDE, 2020.

    Parameters
    ----------
    distance : {"correlation", "euclidean"}
        The distance between rows. correlation standardises each row across its features first.
    neighbours : int
        The number of nearest neighbours of each sample in each view.
    rounds : int
        The maximum number of updates of the graphs.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster label of each sample.
    embedding_ : ndarray of shape (n_samples, n_clusters)
        F, the eigenvectors of the fused graph's Laplacian.
    details_ : dict
        `rounds`, the number of connected `components`, and `labels_from`, which is "k-means" if
        that number is not `n_clusters`.
    """

    distance: Literal["correlation", "euclidean"] = "euclidean"
    neighbours: Count = 30
    rounds: Count = 20

    presets: ClassVar = {
        "paper": {"preprocess": "none", "distance": "correlation", "neighbours": 15}
    }
    search_space: ClassVar = {"neighbours": [5, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80]}

    def cluster(self, views: Views) -> Array:
        if views.n_samples == 1:
            return np.zeros(1, dtype=int)
        is_euclidean = self.distance == "euclidean"
        search = graphs.find_neighbour_edges if is_euclidean else find_correlated_neighbours
        knn_results = [search(view, self.neighbours + 1, device=self.device)[:2] for view in views]
        indices, _ = graphs.merge_neighbour_lists(view_indices for view_indices, _ in knn_results)
        positions = [_find_positions(view_indices, indices) for view_indices, _ in knn_results]
        costs = [distances.astype(float) for _, distances in knn_results]
        # Rows are independent, so they are processed in blocks that fit in the CPU cache.
        blocks = list(row_blocks(indices.shape[0], indices.shape[1], cells=2**16))
        mean, fused = np.zeros((2, *indices.shape))
        weights = np.full(len(views), 1 / len(views))

        def update_view_graphs(rows: slice) -> Array:
            """Write the mean of the S_v to `mean[rows]`, and return each ‖U − S_v‖² on `rows`."""
            mean[rows], errors = 0, np.full(len(views), np.sum(fused[rows] ** 2))
            for v, (position, cost) in enumerate(zip(positions, costs, strict=True)):
                edges = np.arange(rows.start, rows.stop)[:, None], position[rows]
                fused_weights = fused[edges]
                view_costs = cost[rows] - 2 * weights[v] * fused_weights
                view_weights = _compute_adaptive_weights(view_costs)
                mean[edges] += view_weights / len(views)
                errors[v] += np.sum((fused_weights - view_weights) ** 2) - np.sum(fused_weights**2)
            return errors

        for rows in blocks:
            update_view_graphs(rows)
            fused[rows] = mean[rows]
        vectors = self._compute_eigenvectors(_build_undirected_graph(indices, fused), None)
        penalty = 1.0
        for step in range(1, self.rounds + 1):
            errors = np.sum([update_view_graphs(rows) for rows in blocks], axis=0)
            weights = 0.5 / np.sqrt(np.maximum(errors, 1e-12))
            step_size = penalty * np.sum(1 / weights) / (2 * len(views) ** 2)
            embedding_distances = graphs.compute_edge_distances(vectors, indices)
            for rows in blocks:
                target = mean[rows] - step_size * embedding_distances[rows]
                fused[rows] = project_onto_simplex(np.where(mean[rows] > 0, target, -np.inf))
            graph = _build_undirected_graph(indices, fused)
            n_components, labels = connected_components(graph, directed=False)
            self.details_: dict[str, Any] = {"rounds": step, "components": int(n_components)}
            if n_components == self.n_clusters:
                break
            if n_components > self.n_clusters:
                penalty /= 2
            else:
                penalty *= 2
                vectors = self._compute_eigenvectors(graph, vectors)

        self.embedding_ = vectors
        has_converged = n_components == self.n_clusters
        self.details_["labels_from"] = "components" if has_converged else "k-means"
        if has_converged:
            return np.asarray(labels)
        return kmeans(unit_rows(vectors), self.n_clusters, self.rng_).labels

    def _compute_eigenvectors(self, graph: Matrix, init: Array | None) -> Array:
        """Return the eigenvectors of the smallest eigenvalues of the unnormalised Laplacian."""
        negated = sparse.csr_array(graph - sparse.diags_array(graph.sum(axis=1)), dtype=np.float32)
        return compute_top_eigenpairs(negated, self.n_clusters, self.rng_, init=init)[1]


def find_correlated_neighbours(view: Matrix, k: int, *, device: str = "cpu") -> tuple[Array, Array]:
    """Return the indices and squared distances of each row's `k` nearest neighbours in `view`.

    Each row is first standardised across its features.
    """
    width = view.shape[1]
    if width < 3:
        # Standardising a row of fewer than 3 values would leave only a sign.
        return find_nearest_neighbours(view, k, device=device)
    if not sparse.issparse(view):
        rows = unit_rows(view - view.mean(axis=1, keepdims=True, dtype=float))
        indices, _ = find_nearest_neighbours(rows.astype(np.float32), k, device=device)
        distances = graphs.compute_edge_distances(rows, indices)
    else:
        # Centring would make the view dense. A sparse row's mean is small, so uncentred rows
        # give the candidates, and the exact distances select among them.
        view = view.astype(float)
        offsets = view.sum(axis=1) / np.sqrt(width)
        norms = np.sqrt(np.maximum(compute_squared_norms(view) - offsets**2, 0))
        scale = 1 / np.where(norms > 0, norms, np.inf)
        rows, offsets = sparse.diags_array(scale) @ view, scale * offsets
        indices, _ = find_nearest_neighbours(rows, _SPARSE_CANDIDATES * k, device=device)
        uncentred_distances = graphs.compute_edge_distances(rows, indices)
        distances = uncentred_distances - (offsets[:, None] - offsets[indices]) ** 2
    order = np.argsort(distances, axis=1, kind="stable")[:, :k]
    nearest, distances = (np.take_along_axis(a, order, axis=1) for a in (indices, distances))
    return nearest, (width - 1) * distances


def _build_undirected_graph(indices: Array, weights: Array) -> Matrix:
    graph = graphs.build_sparse_graph(indices, weights)
    # Duplicate indices have weight 0, and sparse sums are much faster without them.
    graph.eliminate_zeros()
    return graphs.symmetrise_graph(graph)


def _compute_adaptive_weights(costs: Array) -> Array:
    """Return weights that decrease linearly with `costs`, to 0 at each row's last neighbour."""
    margins = costs[:, -1:] - costs
    totals = margins.sum(axis=1, keepdims=True)
    # A row whose neighbours all have the same cost has no margins, and gets uniform weights.
    is_tied = totals <= 1e-9 * np.abs(costs).max()
    weights = np.maximum(margins, 0) / np.where(is_tied, 1, totals)
    return np.asarray(np.where(is_tied, 1 / costs.shape[1], weights))


def _find_positions(values: Array, sorted_rows: Array) -> Array:
    """Return the first index of each entry of `values` in the same row of `sorted_rows`."""
    rows = np.arange(len(sorted_rows))[:, None]
    offsets = rows * len(sorted_rows)
    positions = np.searchsorted((sorted_rows + offsets).ravel(), values + offsets)
    return np.asarray(positions - rows * sorted_rows.shape[1])
