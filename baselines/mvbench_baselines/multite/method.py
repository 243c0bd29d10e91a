"""MultiTE: one embedding that preserves each view's neighbours under a view-specific map."""

from typing import ClassVar

import numpy as np
import torch

from mvbench import Array, Count, Method, Positive, Views
from mvbench.toolkit.graphs import build_sparse_graph, find_neighbour_edges
from mvbench.toolkit.kmeans import kmeans
from mvbench.toolkit.prepare import unit_rows

_BETAS = (0.9, 0.99)


class MultiTE(Method):
    """Minimises Σ_v mean max(0, τ + δ_v(i, j) − δ_v(i, l)), where δ_v(i, j) = ‖(e_i − e_j) M_v‖².

    j is a neighbour of i in view v, and l is drawn at random. The rows e_i have unit norm, and each
    M_v has the norm of the identity matrix.

    A reconstruction of Yin, Wu and Wang, "Multiview Clustering via Unified and View-Specific
    Embeddings Learning", IEEE TNNLS, 2018.

    Parameters
    ----------
    dimensions : int
        The width of the embedding.
    neighbours : int
        The number of nearest neighbours of each sample in each view.
    margin : float
        τ, the margin by which a neighbour must be nearer than a random sample.
    steps : int
        The number of steps. Each uses one triplet for every sample in every view.
    learning_rate : float
        The learning rate of Adam for the embedding.
    map_learning_rate : float
        The learning rate of Adam for the views' matrices M_v.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster label of each sample.
    embedding_ : ndarray of shape (n_samples, width)
        The learnt representation of each sample.
    embeddings_ : dict of str to ndarray
        The embedding under each view's matrix, by view name.
    history_ : list of dict
        The loss per sample at each step.
    """

    dimensions: Count = 50
    neighbours: Count = 20
    margin: Positive = 2.0
    steps: Count = 200
    learning_rate: Positive = 0.02
    map_learning_rate: Positive = 0.001

    search_space: ClassVar = {
        "dimensions": [10, 20, 30, 50],
        "neighbours": [5, 10, 20, 40],
        "margin": [0.5, 1.0, 1.5, 2.0],
        "learning_rate": [0.02, 0.05, 0.1],
    }

    def cluster(self, views: Views) -> Array:
        rng, n_samples, size = self.rng_, views.n_samples, self.dimensions
        if n_samples == 1:
            return np.zeros(1, dtype=int)
        knn_results = [find_neighbour_edges(v, self.neighbours, device=self.device) for v in views]
        points = unit_rows(rng.standard_normal((n_samples, size), dtype=np.float32))
        maps = np.tile(np.eye(size, dtype=np.float32), (len(views), 1, 1))
        point_gradient, map_gradients = np.empty_like(points), np.empty_like(maps)
        groups = [
            {"params": _make_parameter(points, point_gradient), "lr": self.learning_rate},
            {"params": _make_parameter(maps, map_gradients), "lr": self.map_learning_rate},
        ]
        optimiser = torch.optim.Adam(groups, betas=_BETAS, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, self.steps)
        rows = np.arange(n_samples)
        self.history_: list[dict[str, float]] = []
        for step in range(1, self.steps + 1):
            loss, point_gradient[:] = 0.0, 0
            for v, (indices, _, is_edge) in enumerate(knn_results):
                columns = rng.integers(indices.shape[1], size=n_samples)
                positives = np.where(is_edge[rows, columns], indices[rows, columns], rows)
                # Random for each row, but with sequential memory access, which is much faster.
                negatives = np.roll(rows, rng.integers(1, n_samples))
                mapped = points @ maps[v]
                view_loss, gradient = compute_triplet_loss(
                    mapped, positives, negatives, self.margin
                )
                loss += view_loss
                point_gradient += gradient @ maps[v].T
                map_gradients[v] = points.T @ gradient
            optimiser.step()
            schedule.step()
            points[:] = unit_rows(points)
            maps *= size**0.5 / np.linalg.norm(maps, axis=(1, 2), keepdims=True)
            self.history_.append({"step": step, "loss": loss / n_samples})
        self.embedding_ = points
        self.embeddings_ = dict(zip(views.names, points @ maps, strict=True))
        return kmeans(points, self.n_clusters, rng).labels


def _make_parameter(values: Array, gradient: Array) -> torch.Tensor:
    """Return a tensor that shares memory with `values` and `gradient`, for an optimiser."""
    parameter = torch.from_numpy(values)
    parameter.grad = torch.from_numpy(gradient)
    return parameter


def compute_triplet_loss(
    points: Array, positives: Array, negatives: Array, margin: float
) -> tuple[float, Array]:
    """Return the summed hinge loss of (i, `positives[i]`, `negatives[i]`), and its gradient.

    The gradient is with respect to `points`. A row with `positives[i]
    """
    rows = np.arange(len(points))
    pos_diff, neg_diff = points.take(positives, axis=0), points.take(negatives, axis=0)
    for diff in (pos_diff, neg_diff):
        np.subtract(points, diff, out=diff)
    pos_distances = np.einsum("ij,ij->i", pos_diff, pos_diff)
    neg_distances = np.einsum("ij,ij->i", neg_diff, neg_diff)
    losses = margin + pos_distances - neg_distances
    active = (losses > 0) & (positives != rows)
    signs = (active[:, None] * np.array([2, -2])).astype(points.dtype)
    pos_incidence = build_sparse_graph(np.column_stack([rows, positives]), signs).T
    neg_incidence = build_sparse_graph(np.column_stack([rows, negatives]), signs).T
    gradient = pos_incidence @ pos_diff
    gradient -= neg_incidence @ neg_diff
    return float(losses[active].sum()), gradient
