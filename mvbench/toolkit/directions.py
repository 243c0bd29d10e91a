"""Row normalisation that can preserve the norms of centred, low-dimensional data."""

from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np
from scipy import sparse

from mvbench.data.matrix import Array, Matrix

OUTLIER_FRACTION = 0.01
"""The fraction of the most extreme samples that is excluded from statistics that set a scale."""

_DIMENSION_THRESHOLD = 3.5
_HEIGHT_FACTOR = 1.5
_SAMPLE_ELEMENTS = 2**20
_SAMPLE_SIZE_RANGE = (256, 4096)


def unit_rows(matrix: Matrix) -> Matrix:
    """Return the dense or sparse `matrix` with each non-zero row scaled to norm 1.

    For centred rows, use `normalise_rows`.
    """
    if sparse.issparse(matrix):
        norms = np.sqrt(matrix.multiply(matrix).sum(axis=1))
        scaled = sparse.csr_array(matrix, copy=True)
        scaled.data /= np.repeat(np.where(norms > 0, norms, 1), np.diff(scaled.indptr))
        return scaled
    norms = _compute_row_norms(matrix)
    return matrix / np.where(norms > 0, norms, 1)[:, None]


@dataclass(frozen=True)
class RowNormaliser:
    """Scaler of centred rows to norm 1: each row, or on average if the effective dimension is low.

    In many dimensions, the norm of a row is mostly noise. In one or two, direction alone cannot
    distinguish a low value from a very low one, so relative norms are preserved. Zero rows stay
    zero.

    Attributes
    ----------
    scale : float or None
        The root mean square norm by which all rows are divided. If None, each row is divided by its
        own norm.
    """

    scale: float | None

    @classmethod
    def fit(cls, centred: Array) -> Self:
        """Return the normaliser for `centred`, which has shape (n_samples, width)."""
        rows = centred[sample_rows(*centred.shape)]
        rows = rows[rows.any(axis=1)]
        if not len(rows) or compute_effective_dimension(rows) >= _DIMENSION_THRESHOLD:
            return cls(None)
        return cls(float(np.sqrt(np.square(_compute_row_norms(rows)).mean())) or None)

    def __call__(self, centred: Array) -> Array:
        return np.asarray(centred / self.scale if self.scale else unit_rows(centred))


def normalise_rows(centred: Array) -> Array:
    """Fit a `RowNormaliser` to `centred` and apply it. Use this for centred rows, not `unit_rows`.

    >>> normalise_rows(np.array([[-7.0], [-1.0], [1.0], [7.0]])).ravel().tolist()
    [-1.4, -0.2, 0.2, 1.4]
    """
    return RowNormaliser.fit(centred)(centred)


@dataclass(frozen=True)
class HomogeneousCoordinate:
    """Transform that appends a constant column to centred rows, and scales each row to norm 1.

    The direction of a centred row cannot distinguish a low value from a very low one, or concentric
    clusters. With the appended column, the direction also encodes the norm.

    Attributes
    ----------
    radius : float
        A row with a larger norm is first shrunk to less than twice `radius`, so that one outlier
        cannot outweigh a cluster.
    height : float
        The value of the appended column.

    Examples
    --------
    >>> HomogeneousCoordinate(radius=3, height=4)(np.array([[0.0], [3.0], [-3.0]])).tolist()
    [[0.0, 1.0], [0.6, 0.8], [-0.6, 0.8]]
    """

    radius: float
    height: float

    @classmethod
    def fit(cls, centred: Array) -> Self:
        """Return the transform for `centred`, which has shape (n_samples, width).

        `height` increases with the largest inlier norm and decreases with the effective dimension.
        Distances between collinear rows are thus almost preserved, especially if a rare group is
        far from the centre. High-dimensional rows, whose norms are mostly noise, are reduced almost
        to their directions.
        """
        rows = centred[sample_rows(*centred.shape)]
        norms = _compute_row_norms(rows)
        inliers = np.argsort(norms, kind="stable")[: len(rows) - get_max_outliers(len(rows))]
        radius = float(norms[inliers].max(initial=0))
        if not radius:
            return cls(1.0, 1.0)
        rows = rows[inliers] / radius
        rms_norm = float(np.sqrt(np.square(_compute_row_norms(rows)).mean()))
        dimension = compute_effective_dimension(rows)
        return cls(radius, _HEIGHT_FACTOR * radius / rms_norm / dimension**0.5)

    def __call__(self, centred: Array) -> Array:
        heights = self.height * np.maximum((1 + _compute_row_norms(centred) / self.radius) / 2, 1)
        return np.asarray(unit_rows(np.column_stack([centred, heights.astype(centred.dtype)])))


def _compute_row_norms(rows: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))


def compute_effective_dimension(centred: Array) -> float:
    """Return (Σλ)² / Σλ², where λ are the variances along the principal axes of `centred`.

    It is 1 for collinear rows, and the number of columns for isotropic noise.
    """
    rows, (n_rows, width) = centred.astype(np.float32), centred.shape
    squared_norms = np.einsum("ij,ij->i", rows, rows, dtype=float)
    gram = rows.T @ rows if n_rows > width else rows @ rows.T
    # Σλ² is the mean squared inner product of two different rows, so the diagonal is subtracted.
    off_diagonal = np.square(gram, dtype=float).sum() - np.square(squared_norms).sum()
    ratio = off_diagonal / max(n_rows * (n_rows - 1), 1) / (squared_norms.mean() ** 2 or 1)
    return float(1 / max(ratio, 1 / width))


def sample_rows(n_rows: int, width: int) -> Array:
    """Return sorted row indices of a fixed-seed sample from a matrix of shape (`n_rows`, `width`).

    The sample has a bounded size that suffices to estimate the distribution of the rows.
    """
    size = int(np.clip(_SAMPLE_ELEMENTS // width, *_SAMPLE_SIZE_RANGE))
    return np.sort(np.random.default_rng(0).choice(n_rows, min(size, n_rows), replace=False))


def get_max_outliers(n_rows: int) -> int:
    """Return the maximum number of outliers among `n_rows` rows, which is 0 for fewer than 10."""
    return ceil(OUTLIER_FRACTION * n_rows) if n_rows >= 10 else 0
