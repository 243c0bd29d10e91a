"""t-SNE (van der Maaten and Hinton, 2008) for plots of up to a few thousand points.

At that size, matrix products are faster than a Barnes-Hut tree, and most steps need only the
repulsion from a subsample.
"""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from mvbench.data.matrix import Array, Matrix, row_blocks
from mvbench.toolkit.pca import compute_pca

_PCA_COMPONENTS = 30
_PERPLEXITY = 30
_BISECTIONS = 16
_STAGES = ((12, 0.5, 30, 64), (1, 0.8, 100, 128), (1, 0.8, 20, 512))
"""(exaggeration, momentum, steps, approximate number of repelling points) for each stage."""
_LEARNING_RATE = 1.5
_BLOCK_ELEMENTS = 2**16


def compute_tsne(points: Matrix) -> Array:
    """Return deterministic t-SNE coordinates of `points`, with shape (n_samples, 2).

    The rows must be in random order, because the repulsion is computed from a strided subsample.
    """
    with threadpool_limits(1):
        reduced = compute_pca(points, _PCA_COMPONENTS, np.random.default_rng(0))
        if min(reduced.shape) < 3 or not np.ptp(reduced, axis=0).any():
            return np.pad(reduced, ((0, 0), (0, 1)))[:, :2]
        reduced = (reduced / reduced[:, 0].std()).astype(np.float32)
        return _optimise_embedding(1e-2 * reduced[:, :2], compute_affinities(reduced))


def compute_affinities(points: Array) -> Matrix:
    """Return the sparse symmetric probabilities P, over 3 * perplexity neighbours per point."""
    n_samples = len(points)
    perplexity = min(_PERPLEXITY, max(n_samples / 4, 1))
    n_neighbours = min(int(3 * perplexity), n_samples - 1)
    distances = np.square(points).sum(axis=1) - 2 * points @ points.T
    np.fill_diagonal(distances, np.inf)
    neighbours = np.argpartition(distances, n_neighbours - 1, axis=1)[:, :n_neighbours]
    distances = np.take_along_axis(distances, neighbours, axis=1)
    distances -= distances.min(axis=1, keepdims=True)
    distances /= distances.mean(axis=1, keepdims=True) + 1e-30
    log_precision = np.zeros((n_samples, 1), dtype=np.float32)
    for iteration in range(_BISECTIONS):
        energies = np.minimum(np.exp(log_precision) * distances, 30)
        weights = np.exp(-energies)
        totals = weights.sum(axis=1, keepdims=True)
        entropy = np.log(totals) + (weights * energies).sum(axis=1, keepdims=True) / totals
        log_precision += np.sign(entropy - np.log(perplexity)) * 8 / 2**iteration
    indptr = np.arange(n_samples + 1) * n_neighbours
    probabilities = (weights / totals).ravel()
    conditional = sparse.csr_array((probabilities, neighbours.ravel(), indptr), (n_samples,) * 2)
    return (conditional + conditional.T) / (2 * n_samples)


def _optimise_embedding(coordinates: Array, graph: Matrix) -> Array:
    n_samples = len(coordinates)
    # Drop edges with tiny weights: they are the majority, and add almost no attraction.
    graph = sparse.triu(graph * (graph > 0.1 / _PERPLEXITY / n_samples), format="csr")
    graph = (graph / (2 * graph.sum())).astype(np.float32)
    weights, indices, counts = graph.data.copy(), graph.indices, np.diff(graph.indptr)
    transposed = graph.T  # A view of `graph.data`, which each step overwrites.
    for exaggeration, momentum, steps, n_repulsors in _STAGES:
        velocity, stride = np.zeros_like(coordinates), max(n_samples // n_repulsors, 1)
        for step in range(steps):
            x, y = coordinates.T.copy()
            sq_distances = np.square(x.repeat(counts) - x.take(indices))
            sq_distances += np.square(y.repeat(counts) - y.take(indices))
            np.divide(weights, 1 + sq_distances, out=graph.data)
            homogeneous = np.column_stack([x, y, np.ones_like(x)])
            sums = graph @ homogeneous + transposed @ homogeneous
            attraction = sums[:, 2:] * coordinates - sums[:, :2]
            repulsion = _compute_repulsion(homogeneous, step % stride, stride)
            gradient = exaggeration * attraction - repulsion
            velocity = momentum * velocity - _LEARNING_RATE * n_samples / exaggeration * gradient
            coordinates = coordinates + velocity
    return coordinates


def _compute_repulsion(homogeneous: Array, offset: int, stride: int) -> Array:
    """Return Σ q² (yᵢ − yⱼ) / Σ q with q = 1 / (1 + |yᵢ − yⱼ|²), over every `stride`th point j."""
    coordinates, repulsors = homogeneous[:, :2], homogeneous[offset::stride].copy()
    sq_norms = np.square(coordinates).sum(axis=1)
    left = np.column_stack([homogeneous, 1 + sq_norms])
    right = np.vstack([-2 * repulsors[:, :2].T, sq_norms[offset::stride], repulsors[:, 2]])
    sums, total = np.empty_like(homogeneous), -float(len(repulsors))
    for rows in row_blocks(len(coordinates), len(repulsors), _BLOCK_ELEMENTS):
        q = np.reciprocal(left[rows] @ right)
        total += float(q.sum())
        sums[rows] = np.square(q, out=q) @ repulsors
    return np.asarray((sums[:, 2:] * coordinates - sums[:, :2]) / total)
