"""Leading eigenvectors of a symmetric operator, by Chebyshev-filtered subspace iteration.

A block method finds every copy of a repeated eigenvalue, which a graph has for each connected
component and which Lanczos misses. It can also be warm-started from the solution of a similar
problem.
"""

import numpy as np
from scipy import linalg

from mvbench.data.matrix import Array, Matrix

_MAX_DENSE_SIZE = 200
_LANCZOS_STEPS = 12
_MAX_DEGREE = 30
_MAX_PRODUCTS = 600
# In float32, the columns become linearly dependent if one is amplified by more than this factor.
_MAX_GAIN = 1e4


def compute_top_eigenpairs(
    operator: Matrix,
    k: int,
    rng: np.random.Generator,
    *,
    init: Array | None = None,
    tolerance: float = 1e-4,
) -> tuple[Array, Array]:
    """Return the `k` largest eigenvalues of a symmetric operator, and their eigenvectors.

    Parameters
    ----------
    operator : matrix or LinearOperator of shape (size, size)
        The symmetric operator. The computation uses its precision.
    k : int
        The number of eigenpairs.
    rng : numpy.random.Generator
        The source of random numbers.
    init : ndarray of shape (size, at most k) or None
        An initial estimate of the eigenvectors.
    tolerance : float
        The iteration stops when the residuals are below `tolerance` times the width of the spectrum
        below the k-th eigenvalue, or after 600 products, which keeps the time linear in `size`.

    Returns
    -------
    values : ndarray of shape (k,)
        The eigenvalues, in descending order.
    vectors : ndarray of shape (size, k)
        The eigenvectors.

    Examples
    --------
    >>> values, vectors = compute_top_eigenpairs(np.diag([1.0, 3, 2]), 2, np.random.default_rng(0))
    >>> values.round().tolist()
    [3.0, 2.0]
    """
    size, dtype = operator.shape[0], np.result_type(operator.dtype, np.float32)
    block_size = k + max(6, k // 4)
    if size <= max(_MAX_DENSE_SIZE, 4 * block_size):
        return compute_dense_eigenpairs(operator @ np.eye(size, dtype=dtype), k)
    init_vector = rng.standard_normal(size).astype(dtype)
    lower_bound, upper_bound = _estimate_spectrum_bounds(operator, init_vector)
    block = rng.standard_normal((size, block_size), dtype=np.float32).astype(dtype, copy=False)
    if init is not None:
        block[:, : init.shape[1]] = init
    rounding_error = 30 * float(np.finfo(dtype).eps) * max(-lower_bound, upper_bound)
    n_products = 0
    while True:
        values, vectors, images = _compute_ritz_pairs(operator, block, rng)
        residuals = (images - vectors * values)[:, :k]
        residual = np.sqrt(np.einsum("ij,ij->j", residuals, residuals).max())
        lower_bound = min(lower_bound, float(values[-1]) - 10 * rounding_error)
        kth_value, spread = float(values[k - 1]), float(values[k - 1]) - lower_bound
        target = max(tolerance * spread, rounding_error)
        if residual <= target or n_products >= _MAX_PRODUCTS:
            return values[:k], np.ascontiguousarray(vectors[:, :k])
        # If eigenvalues are close together, the cutoff needs a margin for the filter to converge.
        cutoff = min(float(values[-1]), kth_value - spread / _MAX_DEGREE**2)
        centre, radius = (cutoff + lower_bound) / 2, (cutoff - lower_bound) / 2
        max_value = max(upper_bound, float(values[0]))
        scaled_values = (np.array([max_value, kth_value]) - centre) / radius
        growth = np.arccosh(np.maximum(scaled_values, 1 + 1e-6))
        stable_degree, required_degree = np.log([_MAX_GAIN, 3 * residual / target]) / growth
        degree = int(np.clip(min(stable_degree, required_degree + 1), 1, _MAX_DEGREE))
        block = _apply_chebyshev_filter(operator, vectors, images, centre, radius, degree)
        n_products += degree


def compute_dense_eigenpairs(matrix: Array, k: int) -> tuple[Array, Array]:
    """Return the exact result of `compute_top_eigenpairs` for a small, dense `matrix` and `k`."""
    values, vectors = linalg.eigh(matrix, driver="evd", check_finite=False)
    return values[::-1][:k], np.ascontiguousarray(vectors[:, ::-1][:, :k])


def orthonormalise_columns(columns: Array) -> Array:
    """Return an orthonormal basis of the span of `columns`, with zero columns beyond its rank."""
    columns64 = columns.astype(np.float64, copy=False)
    gram = columns64.T @ columns64
    norms = np.sqrt(np.diag(gram))
    norms = np.where(norms > 0, norms, 1)
    values, vectors = compute_dense_eigenpairs(gram / np.outer(norms, norms), len(norms))
    scale = 1 / np.sqrt(np.where(values > 1e-11, values, np.inf))
    return np.asarray(columns @ (vectors * scale / norms[:, None]).astype(columns.dtype))


def _compute_ritz_pairs(
    operator: Matrix, block: Array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Return the Ritz values and vectors in the span of `block`, and `operator @ vectors`."""
    basis = orthonormalise_columns(block)
    while (is_zero := ~basis.any(axis=0)).any():
        basis[:, is_zero] = rng.standard_normal((len(basis), is_zero.sum()))
        basis = orthonormalise_columns(basis)
    images = operator @ basis
    # The basis is orthonormal only up to the rounding error times the block's condition number.
    values, rotation = linalg.eigh(basis.T @ images, basis.T @ basis, check_finite=False)
    rotation = np.ascontiguousarray(rotation[:, ::-1])
    return values[::-1], basis @ rotation, images @ rotation


def _apply_chebyshev_filter(
    operator: Matrix, vectors: Array, images: Array, centre: float, radius: float, degree: int
) -> Array:
    """Return T_degree((`operator` − `centre`) / `radius`) @ `vectors`.

    `images` is `operator @ vectors`. The polynomial is small only within `radius` of `centre`.
    """
    previous, current = vectors, (images - centre * vectors) / radius
    for _ in range(degree - 1):
        next_term = operator @ current
        next_term -= centre * current
        next_term *= 2 / radius
        next_term -= previous
        previous, current = current, next_term
    return np.asarray(current)


def _estimate_spectrum_bounds(operator: Matrix, vector: Array) -> tuple[float, float]:
    """Return the smallest and largest Ritz values from `vector`, widened by their residuals."""
    krylov = np.zeros((_LANCZOS_STEPS, len(vector)), dtype=vector.dtype)
    images = np.zeros_like(krylov)
    for step in range(_LANCZOS_STEPS):
        scale = np.linalg.norm(vector)
        for _ in range(2):
            vector = vector - (krylov @ vector) @ krylov
        if (norm := np.linalg.norm(vector)) <= 1e-5 * scale:
            krylov, images = krylov[:step], images[:step]
            break
        krylov[step] = vector / norm
        vector = images[step] = operator @ krylov[step]
    values, rotation = compute_dense_eigenpairs(krylov @ images.T, _LANCZOS_STEPS)
    extremes, rotation = values[[-1, 0]], rotation[:, [-1, 0]].T
    residuals = np.linalg.norm(rotation @ images - extremes[:, None] * (rotation @ krylov), axis=1)
    return float(extremes[0] - residuals[0]), float(extremes[1] + residuals[1])
