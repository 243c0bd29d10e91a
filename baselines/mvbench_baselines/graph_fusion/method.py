"""SGF and DGF, which fuse the consistent parts of the views' graphs."""

from typing import ClassVar

import numpy as np
from scipy import optimize

from mvbench import Array, Count, Matrix, Method, Views, Weight, row_blocks
from mvbench.toolkit import graphs
from mvbench.toolkit.kmeans import kmeans
from mvbench.toolkit.prepare import unit_rows
from mvbench.toolkit.spectral import compute_spectral_embedding
from mvbench_baselines.shared.text import detect_text_views

_MIN_ROUNDS, _MAX_ROUNDS = 5, 100
_LOSS_TOLERANCE = 0.05
_INNER_STEPS = 3


class _GraphFusion(Method):
    """Base class that fuses the views' edge values, and clusters the fused graph spectrally.

    Parameters
    ----------
    neighbours : int
        The number of nearest neighbours of each sample in each view.
    beta : float
        The penalty on each view's own errors.
    gamma : float
        The penalty on errors that two views share.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster label of each sample.
    embedding_ : ndarray of shape (n_samples, width)
        The learnt representation of each sample.
    history_ : list of dict
        The objective per edge after each iteration.
    details_ : dict
        `view_weights`, α by view name.
    """

    neighbours: Count = 20
    beta: Weight = 1.0
    gamma: Weight = 100.0

    presets: ClassVar = {
        "paper": {"preprocess": "none", "neighbours": 20, "beta": 1.0, "gamma": 100.0}
    }
    search_space: ClassVar = {
        "neighbours": [10, 15, 20, 30, 40],
        "beta": [0.01, 1.0, 100.0],
        "gamma": [0.01, 1.0, 100.0, 10_000.0],
    }

    def compute_edge_values(self, distances: Array) -> Array:
        """Return the edge values to fuse, given a view's standardised `distances`."""
        raise NotImplementedError

    def compute_edge_weights(self, fused: Array) -> Array:
        """Return the similarities that correspond to the `fused` edge values."""
        raise NotImplementedError

    def cluster(self, views: Views) -> Array:
        text_flags = detect_text_views(views)
        points = [
            unit_rows(v) if is_text else v for v, is_text in zip(views, text_flags, strict=True)
        ]
        indices, is_edge = graphs.find_neighbour_union(points, self.neighbours, device=self.device)
        weights = np.zeros(indices.shape, dtype=np.float32)
        if is_edge.any():
            values = np.empty((len(views), is_edge.sum()), dtype=np.float32)
            for row, view, is_text in zip(values, points, text_flags, strict=True):
                distances = graphs.compute_edge_distances(view, indices)[is_edge]
                # Between unit rows, the square of `distances` is proportional to (1 − cosine)².
                distances = distances**2 if is_text else distances
                row[:] = self.compute_edge_values(_standardise_distances(distances))
                row /= row.mean(dtype=float)
            fused, alpha, self.history_ = fuse_edges(values, self.beta, self.gamma)
            self.details_ = {"view_weights": dict(zip(views.names, alpha.tolist(), strict=True))}
            weights[is_edge] = self.compute_edge_weights(fused)
        graph = _build_top_k_graph(indices, weights, self.neighbours)
        self.embedding_ = compute_spectral_embedding(graph, self.n_clusters, self.rng_)
        return kmeans(self.embedding_, self.n_clusters, self.rng_).labels


class SGF(_GraphFusion):
    """Similarity graph fusion, which splits each view's similarities w_v into a_v and an error.

    Minimises Σ_v ‖α_v a_v − s‖² + Σ_uv B_uv α_u α_v ⟨w_u − a_u, w_v − a_v⟩, with 0 ≤ a_v ≤ w_v and
    α on the simplex. B has `beta` on its diagonal and `gamma` elsewhere. Spectral clustering of the
    graph s gives the labels.

    Liang, Huang, Wang and Yu, "Multi-View Graph Learning by Joint Modeling of Consistency and
    Inconsistency", IEEE TNNLS.
    """

    neighbours: Count = 15
    beta: Weight = 0.01

    def compute_edge_values(self, distances: Array) -> Array:
        return np.asarray(np.exp(-distances / (2 * np.sqrt(distances).mean() ** 2)))

    def compute_edge_weights(self, fused: Array) -> Array:
        return fused


class DGF(_GraphFusion):
    """Distance graph fusion: SGF's objective on distances, which become similarities once fused.

    Liang, Huang, Wang and Yu, "Multi-View Graph Learning by Joint Modeling of Consistency and
    Inconsistency", IEEE TNNLS.
    """

    neighbours: Count = 40
    gamma: Weight = 0.01

    def compute_edge_values(self, distances: Array) -> Array:
        return distances

    def compute_edge_weights(self, fused: Array) -> Array:
        return np.asarray(np.exp(-fused / (2 * fused.mean() or 1)))


def fuse_edges(
    values: Array, beta: float, gamma: float
) -> tuple[Array, Array, list[dict[str, float]]]:
    """Fuse `values`, with shape (n_views, n_edges), by minimising the objective of `SGF`.

    Returns the fused edge values s, the view weights α, and the history of the objective per edge.
    """
    n_views, n_edges = values.shape
    penalties = gamma + (beta - gamma) * np.eye(n_views)
    blocks = list(row_blocks(n_edges, n_views, cells=2**15))
    consistent, alpha = values.copy(), np.full(n_views, 1 / n_views)
    fused = consistent.mean(axis=0) / n_views
    history: list[dict[str, float]] = []
    for step in range(_MAX_ROUNDS + 1):
        quadratic, linear, constant = np.zeros_like(penalties), np.zeros(n_views), 0.0
        for edges in blocks:
            block, errors = consistent[:, edges], values[:, edges] - consistent[:, edges]
            quadratic += np.diag(np.vecdot(block, block)) + penalties * (errors @ errors.T)
            linear += block @ fused[edges]
            constant += n_views * float(fused[edges] @ fused[edges])
        if step:
            alpha = _minimise_on_simplex(quadratic / n_edges, linear / n_edges, alpha)
        loss = float(alpha @ quadratic @ alpha - 2 * linear @ alpha + constant) / n_edges
        history.append({"step": step, "loss": loss})
        if not step:
            continue
        gain, total_gain = history[-2]["loss"] - loss, history[0]["loss"] - loss
        if step >= _MIN_ROUNDS and gain <= _LOSS_TOLERANCE * total_gain:
            break

        coupling = penalties * np.outer(alpha, alpha)
        curvature = coupling + np.diag(alpha**2)
        rate = 1 / np.linalg.eigvalsh(curvature)[-1]
        transition = (np.eye(n_views) - rate * curvature).astype(values.dtype)
        scaled_coupling = (rate * coupling).astype(values.dtype)
        weights = alpha.astype(values.dtype)
        for edges in blocks:
            block, observed = consistent[:, edges], values[:, edges]
            fused[edges] = weights @ block / n_views
            offset = scaled_coupling @ observed + np.outer(float(rate) * weights, fused[edges])
            for _ in range(_INNER_STEPS):
                block = np.minimum(np.maximum(transition @ block + offset, 0), observed)
            consistent[:, edges] = block
    return fused, alpha, history


def _minimise_on_simplex(quadratic: Array, linear: Array, init: Array) -> Array:
    """Return a local minimum of xᵀQx − 2bᵀx on the simplex that is no worse than `init`.

    Q is `quadratic`, which may be indefinite, and b is `linear`.
    """

    def compute_objective(x: Array) -> tuple[float, Array]:
        return float(x @ quadratic @ x - 2 * linear @ x), 2 * (quadratic @ x - linear)

    result = optimize.minimize(
        compute_objective,
        init,
        jac=True,
        method="SLSQP",
        bounds=optimize.Bounds(0, 1),
        constraints=optimize.LinearConstraint(np.ones(len(init)), 1, 1),
        options={"ftol": 1e-12},
    )
    has_improved = result.success and result.fun <= compute_objective(init)[0]
    return np.asarray(result.x) if has_improved else init


def _standardise_distances(distances: Array) -> Array:
    """Return `distances` scaled to mean 1 and standard deviation 1, and clipped below at 0."""
    std = float(distances.std(dtype=float)) or 1.0
    return np.asarray(np.maximum((distances - distances.mean()) / std + 1, 0))


def _build_top_k_graph(indices: Array, weights: Array, k: int) -> Matrix:
    top_k = np.argsort(-weights, axis=1)[:, :k]
    indices, weights = (np.take_along_axis(array, top_k, axis=1) for array in (indices, weights))
    return graphs.symmetrise_graph(graphs.build_sparse_graph(indices, weights))
