"""GUMRL's inner problem: robust smoothing of a view along its neighbour graph."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import LinearOperator, cg

from mvbench import Array, Matrix, row_blocks
from mvbench.toolkit.directions import normalise_rows
from mvbench.toolkit.eigen import compute_top_eigenpairs
from mvbench.toolkit.graphs import build_sparse_graph
from mvbench.toolkit.neighbours import compute_squared_norms, find_nearest_neighbours

_MAX_ITERATIONS = 30
_TOLERANCE = 1e-2
_REFERENCE_SAMPLE_COUNT = 5000


class GraphSmoother:
    """Minimises ½‖X − U‖² + λ Σ_ij w_ij √(μ + ‖u_i − u_j‖²) + β/2 ‖U − G‖² over U.

    X is `points`. The edges ij join mutual nearest neighbours by cosine distance, and a minimum
    spanning forest is added so that no sample is isolated.
    """

    def __init__(
        self, points: Array, neighbours: int, rng: np.random.Generator, device: str = "cpu"
    ) -> None:
        self.points, self.rng = points, rng
        unit_points = normalise_rows(points)
        indices, squared = find_nearest_neighbours(unit_points, neighbours, device=device)
        # Adding 1 keeps zero-length edges in the sparse graph, and changes no spanning forest.
        directed = build_sparse_graph(indices, 1 + squared)
        edges = directed.multiply(directed.T) + csgraph.minimum_spanning_tree(directed)
        edges = sparse.triu(edges + edges.T, k=1)
        self.heads, self.tails = edges.row, edges.col
        degrees = np.bincount(np.r_[self.heads, self.tails], minlength=len(points))
        self.weights = degrees.mean() / np.sqrt(degrees[self.heads] * degrees[self.tails])

    def smooth_points(
        self, guide: Array, beta: float, strength: float, stages: int | None, solves: int
    ) -> Array:
        """Return U for the guide G, with λ proportional to `strength`.

        μ decreases over `stages` stages of `solves` steps, which down-weights long edges.
        """
        rhs = self.points + beta * guide
        scale = strength * np.sqrt(max(self._compute_max_eigenvalue(rhs.T @ rhs), 0))
        # The spectral norm grows with the sample count, and would eventually merge whole clusters.
        scale *= min(1, np.sqrt(_REFERENCE_SAMPLE_COUNT / len(rhs)))
        smoothed = self.points
        for mu in self._compute_mu_schedule(stages):
            lam = scale / self._compute_max_eigenvalue(self.build_laplacian(smoothed, mu))
            for _ in range(solves):
                smoothed = self.solve_irls_step(smoothed, guide, beta, lam, mu)
        return smoothed

    def solve_irls_step(
        self, smoothed: Array, guide: Array, beta: float, lam: float, mu: float
    ) -> Array:
        """Return `smoothed` after a reweighted least-squares step, which cannot raise the loss."""
        identity = sparse.eye_array(len(smoothed))
        system = lam * self.build_laplacian(smoothed, mu) + (1 + beta) * identity
        system = sparse.csr_array(system, dtype=smoothed.dtype)
        operator = LinearOperator(
            (smoothed.size, smoothed.size),
            lambda flat: (system @ flat.reshape(smoothed.shape)).ravel(),
            dtype=smoothed.dtype,
        )
        rhs = (self.points + beta * guide).ravel()
        flat, _ = cg(operator, rhs, smoothed.ravel(), rtol=_TOLERANCE, maxiter=_MAX_ITERATIONS)
        return np.asarray(flat.reshape(smoothed.shape))

    def build_laplacian(self, smoothed: Array, mu: float) -> Matrix:
        weights = self.weights / np.sqrt(mu + self._compute_squared_distances(smoothed))
        upper = sparse.csr_array((weights, (self.heads, self.tails)), shape=(len(smoothed),) * 2)
        graph = upper + upper.T
        return sparse.csr_array(sparse.diags_array(graph.sum(axis=1)) - graph)

    def _compute_mu_schedule(self, stages: int | None) -> Array:
        """Return `stages` values of μ, from 3 × (the longest edge)² to half the shortest edges.

        With `stages=None`, each value is about half the previous one.
        """
        width = self.points.shape[1]
        lengths = np.sqrt(self._compute_squared_distances(self.points) + 1e-5 * width)
        lengths = np.sort(np.where(lengths < 0.01 * np.sqrt(width), lengths.max(), lengths))
        first, last = 3 * lengths[-1] ** 2, lengths[: min(250, len(lengths) // 100 + 1)].mean() / 2
        return np.geomspace(last, first, stages or 1 + int(abs(np.log2(first / last))))[::-1]

    def _compute_squared_distances(self, points: Array) -> Array:
        blocks = row_blocks(len(self.heads), points.shape[1], cells=2**16)
        return np.concatenate(
            [compute_squared_norms(points[self.heads[b]] - points[self.tails[b]]) for b in blocks]
        )

    def _compute_max_eigenvalue(self, matrix: Matrix) -> float:
        return float(compute_top_eigenpairs(matrix, 1, self.rng, tolerance=_TOLERANCE)[0][0])
