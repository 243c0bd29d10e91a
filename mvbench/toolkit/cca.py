"""Ridge generalised canonical correlation analysis (MAXVAR), for any number of views."""

from collections.abc import Iterable

import numpy as np

from mvbench.data.matrix import Array
from mvbench.toolkit.pca import fit_pca


def whiten_scores(scores: Array, ridge: float = 1.0) -> Array:
    """Return the PCA `scores` with each column norm s changed to s / √(s² + `ridge` · mean s²)."""
    squared_norms = np.einsum("ij,ij->j", scores, scores, dtype=np.float64)
    # With ridge=0, components that are only rounding error must not be amplified.
    is_nonzero = squared_norms > 1e-9 * squared_norms.max()
    scale = np.zeros_like(squared_norms)
    if is_nonzero.any():
        nonzero = squared_norms[is_nonzero]
        scale[is_nonzero] = 1 / np.sqrt(nonzero + ridge * nonzero.mean())
    return np.asarray(scores * scale.astype(scores.dtype))


def fit_generalised_cca(
    scores: Iterable[Array], n_components: int, rng: np.random.Generator, ridge: float = 1.0
) -> tuple[Array, Array]:
    """Return the orthonormal variates G that minimise Σ_v ‖G − X_v A_v‖² + r_v ‖A_v‖².

    Parameters
    ----------
    scores : iterable of ndarray of shape (n_samples, width)
        The PCA scores X_v of each view, as returned by `reduce_views`.
    n_components : int
        The maximum number of variates.
    rng : numpy.random.Generator
        The source of random numbers.
    ridge : float
        The penalty r_v, as a multiple of the view's mean squared singular value.

    Returns
    -------
    variates : ndarray of shape (n_samples, n_components)
        The matrix G.
    explained : ndarray of shape (n_components,)
        The fraction of each variate that a view explains, averaged over the views.
    """
    blocks = [whiten_scores(view, ridge) for view in scores]
    concatenated = np.hstack(blocks)
    variates = fit_pca(concatenated, n_components, rng, exact=True)(concatenated)
    squared_norms = np.einsum("ij,ij->j", variates, variates)
    return whiten_scores(variates, ridge=0), squared_norms / len(blocks)
