"""LMVSC, subspace clustering through a few anchors in each view."""

from math import ceil, sqrt
from typing import ClassVar

import numpy as np
from scipy.optimize import nnls

from mvbench import Array, Count, Matrix, Method, Positive, Views, row_blocks
from mvbench.toolkit.eigen import compute_dense_eigenpairs, orthonormalise_columns
from mvbench.toolkit.kmeans import kmeans
from mvbench.toolkit.pca import reduce_views
from mvbench.toolkit.simplex import project_onto_simplex

# Above this condition number, an exact solve per sample is faster than batched gradient steps.
_MAX_CONDITION_NUMBER = 2000
_STEPS_PER_SQRT_CONDITION = 10
_BLOCK_ROWS = 1024


class LMVSC(Method):
    """Represents each sample as a convex combination of a view's anchors, and cuts that graph.

    The weights z minimise ‖x − Aᵀz‖² + α‖z‖² subject to z ≥ 0 and Σz = 1.

    Kang et al., "Large-scale Multi-view Subspace Clustering in Linear Time", AAAI 2020.

    Parameters
    ----------
    anchors : int
        The number of anchors in each view. At least n_clusters are used.
    alpha : float
        α, the ridge penalty on each sample's anchor weights, in the data's squared units.
    by_degree : bool
        Whether each anchor's weights are divided by the square root of its degree.
    components : int or None
        The number of principal components kept of each view. None disables PCA.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster label of each sample.
    embedding_ : ndarray of shape (n_samples, width)
        The learnt representation of each sample.
    """

    anchors: Count = 50
    alpha: Positive = 0.1
    by_degree: bool = True
    components: Count | None = 100

    presets: ClassVar = {
        "paper": {
            "preprocess": "none",
            "components": None,
            "anchors": 1,
            "alpha": 1.0,
            "by_degree": False,
        }
    }
    search_space: ClassVar = {"anchors": [1, 50, 100], "alpha": [0.001, 0.01, 0.1, 1.0, 10.0]}

    def cluster(self, views: Views) -> Array:
        if self.components:
            views = reduce_views(views, self.components, self.rng_)
        n_anchors = min(max(self.anchors, self.n_clusters), views.n_samples)
        blocks = []
        for view in views:
            anchors = kmeans(view, n_anchors, self.rng_).centres
            blocks.append(compute_anchor_weights(view, anchors, self.alpha))
        graph = np.hstack(blocks)
        if self.by_degree:
            degrees = graph.sum(axis=0)
            graph /= np.sqrt(np.where(degrees > 0, degrees, 1))
        # The left singular vectors are computed from the right ones, whose problem is small.
        _, right = compute_dense_eigenpairs(graph.T @ graph, self.n_clusters)
        self.embedding_ = orthonormalise_columns(graph @ right)
        return kmeans(self.embedding_, self.n_clusters, self.rng_).labels


def compute_anchor_weights(view: Matrix, anchors: Array, alpha: float) -> Array:
    """Return, for each row x of `view`, the z on the simplex that minimises ‖x − Aᵀz‖² + α‖z‖².

    A is `anchors`. The result has shape (n_samples, n_anchors).
    """
    # Since z sums to 1, centring changes only the condition number of the problem.
    centre = anchors.mean(axis=0, dtype=np.float64)
    centred = anchors - centre
    eigenvalues, eigenvectors = np.linalg.eigh(centred @ centred.T)
    eigenvalues = np.maximum(eigenvalues, 1e-12 * eigenvalues[-1]) + alpha
    is_well_conditioned = eigenvalues[-1] <= _MAX_CONDITION_NUMBER * eigenvalues[0]
    solve = _solve_by_nesterov if is_well_conditioned else _solve_by_nnls
    weights = np.empty((view.shape[0], len(anchors)), dtype=np.float32)
    for rows in row_blocks(len(weights), 1, cells=_BLOCK_ROWS):
        weights[rows] = solve(eigenvalues, eigenvectors, view[rows] @ centred.T - centred @ centre)
    return weights


def _solve_by_nesterov(eigenvalues: Array, eigenvectors: Array, linear_terms: Array) -> Array:
    """Minimise ½ zᵀHz − b·z on the simplex, by Nesterov's projected gradient method.

    H has `eigenvalues` and `eigenvectors`. Each row of `linear_terms` is one b.
    """
    sqrt_condition = sqrt(eigenvalues[-1] / eigenvalues[0])
    step_eigenvalues = 1 - eigenvalues / eigenvalues[-1]
    step = ((eigenvectors * step_eigenvalues) @ eigenvectors.T).astype(np.float32)
    offset = (linear_terms / eigenvalues[-1]).astype(np.float32)
    lookahead = current = project_onto_simplex(offset).astype(np.float32)
    for _ in range(ceil(_STEPS_PER_SQRT_CONDITION * sqrt_condition)):
        previous = current
        current = project_onto_simplex(lookahead @ step + offset).astype(np.float32)
        lookahead = current + (sqrt_condition - 1) / (sqrt_condition + 1) * (current - previous)
    return current


def _solve_by_nnls(eigenvalues: Array, eigenvectors: Array, linear_terms: Array) -> Array:
    """Solve the problem of `_solve_by_nesterov` exactly, by non-negative least squares.

    On the simplex the objective is ‖(R − c1ᵀ)z‖², where RᵀR = H. That is homogeneous, so adding a
    row for Σz = 1 gives z up to a scale.
    """
    roots = np.sqrt(eigenvalues / eigenvalues[-1])
    factor = np.vstack([roots[:, None] * eigenvectors.T, np.ones(len(eigenvectors))])
    offsets = np.pad(linear_terms @ eigenvectors / (roots * eigenvalues[-1]), [(0, 0), (0, 1)])
    target = np.eye(len(factor))[-1]
    max_iterations = 50 * len(eigenvectors)
    solutions = [nnls(factor - c[:, None], target, maxiter=max_iterations)[0] for c in offsets]
    return np.asarray(solutions / np.sum(solutions, axis=1, keepdims=True))
