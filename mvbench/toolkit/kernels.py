"""Dense matrices of shape (n_samples, n_samples), for methods with quadratic complexity."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from mvbench.data.matrix import Array, Matrix
from mvbench.errors import InputError
from mvbench.toolkit.directions import unit_rows
from mvbench.toolkit.eigen import compute_top_eigenpairs

MAX_KERNEL_SAMPLES = 10_000


def validate_sample_count(n_samples: int, method: str) -> None:
    """Raise `InputError`, naming `method`, if `n_samples` exceeds `MAX_KERNEL_SAMPLES`.

    Call it before allocating a dense kernel, which could exhaust the memory.

    >>> validate_sample_count(500, "SNF")
    """
    if n_samples > MAX_KERNEL_SAMPLES:
        raise InputError(
            f"{method} compares every pair of samples, so it accepts at most "
            f"{MAX_KERNEL_SAMPLES:,}, got {n_samples:,}. `lmvsc` and `fastmice` have no limit."
        )


def compute_squared_distances(view: Matrix) -> Array:
    """Return the squared Euclidean distances between all rows of `view`, as float32.

    >>> compute_squared_distances(np.array([[0.0], [3]])).tolist()
    [[0.0, 9.0], [9.0, 0.0]]
    """
    # In float32, rows far from the origin would lose their differences to cancellation.
    return np.asarray(euclidean_distances(view.astype(np.float64), squared=True), dtype=np.float32)


def normalise_kernel(kernel: Array) -> Array:
    """Replace `kernel` by D^-½ W D^-½ in place, and return it. If sparse, use `normalise_graph`.

    >>> normalise_kernel(np.ones((2, 2))).round(2).tolist()
    [[0.5, 0.5], [0.5, 0.5]]
    """
    degrees = kernel.sum(axis=1)
    scale = 1 / np.sqrt(np.where(degrees > 0, degrees, 1))
    kernel *= scale
    kernel *= scale[:, None]
    return kernel


def compute_kernel_embedding(kernel: Array, n_components: int, rng: np.random.Generator) -> Array:
    """Return `n_components` leading eigenvectors of the normalised `kernel`, with rows of norm 1.

    `kernel` is overwritten. `rng` initialises the eigensolver.

    >>> two_pairs = np.kron(np.eye(2), np.ones((2, 2)))
    >>> rows = compute_kernel_embedding(two_pairs, 2, np.random.default_rng(0))
    >>> abs(rows @ rows[0]).round().tolist()
    [1.0, 1.0, 0.0, 0.0]
    """
    _, vectors = compute_top_eigenpairs(normalise_kernel(kernel), n_components, rng)
    return np.asarray(unit_rows(vectors))
