"""Projection onto the probability simplex, which constrains view weights and graph rows."""

import numpy as np

from mvbench.data.matrix import Array


def project_onto_simplex(points: Array) -> Array:
    """Return the nearest non-negative rows to `points` that sum to 1. An entry of -inf becomes 0.

    >>> project_onto_simplex(np.array([[1.0, 0.5, -3]])).tolist()
    [[0.75, 0.25, 0.0]]
    """
    points = points - points.max(axis=-1, keepdims=True)
    descending = -np.sort(-points, axis=-1)
    thresholds = (descending.cumsum(axis=-1) - 1) / np.arange(1, points.shape[-1] + 1)
    return np.asarray(np.maximum(points - thresholds.max(axis=-1, keepdims=True), 0))
