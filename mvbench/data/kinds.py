"""Inference of a view's kind from its values, independent of dense or sparse storage."""

from math import isqrt
from typing import Literal, get_args

import numpy as np

from mvbench.data.matrix import SPARSE_THRESHOLD, Matrix, compute_density, dense, get_stored_values

type Kind = Literal["counts", "real", "pixels", "graph"]
KINDS: tuple[Kind, ...] = get_args(Kind.__value__)


def infer_kind(matrix: Matrix, n_present: int) -> Kind:
    """Return the kind of `matrix`, which has `n_present` present rows and zeros in the others."""
    values = get_stored_values(matrix)
    if values.size and (values[:1].min() < 0 or values.min() < 0):
        return "real"
    n_samples, width = matrix.shape
    density = compute_density(matrix) * n_samples / max(n_present, 1)
    if n_samples == width and (density < SPARSE_THRESHOLD or not (matrix != matrix.T).sum()):
        return "graph"
    if _is_square_image_data(matrix):
        return "pixels"
    if density < SPARSE_THRESHOLD or (density < 0.5 and np.array_equal(values, np.rint(values))):
        return "counts"
    return "real"


def _is_square_image_data(matrix: Matrix) -> bool:
    """Return whether the rows of `matrix` are square images, whose adjacent pixels covary."""
    side = isqrt(matrix.shape[1])
    if side < 8 or side * side != matrix.shape[1] or matrix.max() > 255:
        return False
    images = dense(matrix[:500]).astype(np.float64).reshape(-1, side, side)
    images -= images.mean(axis=0)
    horizontal_covariance = (images[:, :, 1:] * images[:, :, :-1]).sum()
    vertical_covariance = (images[:, 1:] * images[:, :-1]).sum()
    # A smooth 1-D signal has both covariances too, but a higher one at a lag of half a row.
    flat = images.reshape(len(images), -1)
    half_row_covariance = (flat[:, side // 2 :] * flat[:, : -(side // 2)]).sum()
    threshold = max(half_row_covariance, 0) + 0.1 * (images**2).sum()
    return bool(min(horizontal_covariance, vertical_covariance) > threshold)
