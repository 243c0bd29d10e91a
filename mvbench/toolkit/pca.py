"""PCA of dense or sparse views, with implicit centring that neither copies nor densifies them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mvbench.data.matrix import Array, Matrix, dense, row_blocks
from mvbench.data.views import Views
from mvbench.toolkit.eigen import compute_dense_eigenpairs, orthonormalise_columns

_MAX_EXACT_SIZE = 400
_MAX_EXACT_SIZE_IF_TALL = 1000
_OVERSAMPLING = 16
_POWER_ITERATIONS = 4


@dataclass(frozen=True)
class Projection:
    """A fitted PCA. Calling it returns the scores of the rows of a matrix.

    Attributes
    ----------
    mean : ndarray of shape (width,)
        The mean of the training rows.
    axes : ndarray of shape (width, n_components)
        The principal axes, in descending order of variance.
    """

    mean: Array
    axes: Array

    def __call__(self, matrix: Matrix) -> Array:
        return np.asarray(matrix @ self.axes - self.mean @ self.axes)


def fit_pca(
    matrix: Matrix, n_components: int, rng: np.random.Generator, *, exact: bool = False
) -> Projection:
    """Fit a PCA: exactly if `matrix` has few rows or columns, or else by subspace iteration.

    Parameters
    ----------
    matrix : matrix of shape (n_samples, width)
        The dense or sparse training rows.
    n_components : int
        The maximum number of axes. Axes beyond the rank of `matrix` may be zero.
    rng : numpy.random.Generator
        The source of random numbers.
    exact : bool
        Whether to always use the exact solver, whose time is cubic in `min(matrix.shape)`.

    Returns
    -------
    Projection
        The mean and the principal axes.
    """
    n_samples, width = matrix.shape
    dtype = np.result_type(matrix.dtype, np.float32)
    n_components = min(n_components, n_samples, width)
    # The `sum` of a float32 sparse matrix accumulates in float32, regardless of its `dtype`.
    sums = np.ones(n_samples) @ matrix if sparse.issparse(matrix) else matrix.sum(0, dtype=float)
    mean = sums / n_samples
    is_tall = not sparse.issparse(matrix) and n_samples > 4 * width
    exact = exact or min(matrix.shape) <= (_MAX_EXACT_SIZE_IF_TALL if is_tall else _MAX_EXACT_SIZE)
    if not exact:
        axes = _compute_randomised_axes(matrix, mean.astype(dtype), n_components, rng)
    elif width <= max(n_samples, _MAX_EXACT_SIZE):
        scatter = _compute_scatter(matrix, mean).astype(dtype)
        _, axes = compute_dense_eigenpairs(scatter, n_components)
    else:
        axes = _compute_dual_axes(matrix, mean, n_components)
    return Projection(mean.astype(dtype), np.ascontiguousarray(axes, dtype=dtype))


def compute_pca(matrix: Matrix, n_components: int, rng: np.random.Generator) -> Array:
    """Return the scores of `matrix` on at most `n_components` principal axes; see `fit_pca`.

    >>> points = np.array([[0.0, 0], [0, 1], [9, 0], [9, 1]], dtype=np.float32)
    >>> abs(compute_pca(points, 1, np.random.default_rng(0))).round(1).ravel().tolist()
    [4.5, 4.5, 4.5, 4.5]
    """
    return fit_pca(matrix, n_components, rng)(matrix)


class ViewPCA:
    """PCA of each view. Calling it returns the scores of any prepared views, zero where absent.

    Parameters
    ----------
    views : Views
        The prepared views. Each PCA is fitted on the present rows.
    n_components : int
        The maximum number of components for each view.
    rng : numpy.random.Generator
        The source of random numbers.

    Attributes
    ----------
    projections : list of Projection
        The fitted PCA of each view.
    """

    def __init__(self, views: Views, n_components: int, rng: np.random.Generator) -> None:
        self.projections = [
            fit_pca(matrix if mask.all() else matrix[mask], n_components, rng)
            for matrix, mask in zip(views, views.present.T, strict=True)
        ]

    def __call__(self, views: Views) -> Views:
        triples = zip(self.projections, views, views.present.T, strict=True)
        return views.replace_matrices(pca(matrix) * mask[:, None] for pca, matrix, mask in triples)


def reduce_views(views: Views, n_components: int, rng: np.random.Generator) -> Views:
    """Return the dense PCA scores of each view; see `ViewPCA`.

    Parameters
    ----------
    views : Views
        The prepared views.
    n_components : int
        The maximum number of columns of each result.
    rng : numpy.random.Generator
        The source of random numbers.

    Returns
    -------
    Views
        The reduced views. Absent rows are zero.

    Examples
    --------
    >>> views = mvbench.load_dataset("handwritten-2v").views
    >>> reduce_views(views, 100, np.random.default_rng(0)).widths
    (76, 100)
    """
    return ViewPCA(views, n_components, rng)(views)


def _compute_scatter(matrix: Matrix, mean: Array) -> Array:
    if sparse.issparse(matrix):
        matrix = matrix.astype(np.float64)
        return np.asarray(dense(matrix.T @ matrix) - matrix.shape[0] * np.outer(mean, mean))
    # In float32, centring after the product would lose the variance of columns with a large mean.
    centre = mean.astype(np.result_type(matrix.dtype, np.float32))
    scatter = np.zeros((len(mean), len(mean)))
    for rows in row_blocks(len(matrix), len(mean), cells=2**21):
        block = matrix[rows] - centre
        scatter += block.T @ block
    return scatter


def _compute_dual_axes(matrix: Matrix, mean: Array, n_components: int) -> Array:
    """Return the principal axes of a wide `matrix`, from the Gram matrix of its rows."""
    rows = matrix.astype(np.float64) if sparse.issparse(matrix) else matrix - mean
    gram = dense(rows @ rows.T)
    threshold = 1e-12 * np.trace(gram)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    values, vectors = compute_dense_eigenpairs(gram, n_components)
    return np.asarray(rows.T @ (vectors / np.sqrt(np.where(values > threshold, values, np.inf))))


def _compute_randomised_axes(
    matrix: Matrix, mean: Array, n_components: int, rng: np.random.Generator
) -> Array:
    n_samples, width = matrix.shape

    def to_features(scores: Array) -> Array:
        # With centred scores, the product is the same whether or not `matrix` is centred.
        centre = scores.mean(axis=0, dtype=np.float64).astype(scores.dtype)
        return np.asarray(matrix.T @ (scores - centre))

    size = min(n_components + _OVERSAMPLING, n_samples, width)
    scores = rng.standard_normal((n_samples, size), dtype=np.float32)
    for _ in range(_POWER_ITERATIONS):
        # Orthonormalising one side in each iteration is sufficient, and the smaller is cheaper.
        if width <= n_samples:
            scores = Projection(mean, orthonormalise_columns(to_features(scores)))(matrix)
        else:
            scores = orthonormalise_columns(Projection(mean, to_features(scores))(matrix))
    basis = orthonormalise_columns(to_features(scores))
    scores = Projection(mean, basis)(matrix)
    return np.asarray(basis @ compute_dense_eigenpairs(scores.T @ scores, n_components)[1])
