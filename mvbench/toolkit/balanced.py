"""Per-view PCA that gives every view the same overall scale."""

import numpy as np

from mvbench.data.matrix import Array
from mvbench.data.views import Views
from mvbench.toolkit.pca import ViewPCA

_SAMPLES_PER_COMPONENT = 5
_ROUNDING_ERROR = 1e-6


class BalancedReduction:
    """PCA of each view, with the scores scaled by one factor to a root mean square row norm of 1.

    A row that the components describe poorly keeps a small norm, and so has little influence.

    Parameters
    ----------
    views : Views
        The prepared views on which to fit the PCA.
    n_components : int
        The maximum number of components for each view.
    n_clusters : int
        The lower bound of the limit on `n_components`. That limit is otherwise one component for
        five samples, because few samples cannot distinguish later components from noise.
    rng : numpy.random.Generator
        The source of random numbers.

    Attributes
    ----------
    n_components : int
        The number of components after that limit.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> views = Views.of([rng.normal(size=(50, 4)), 1000 * rng.normal(size=(50, 30))])
    >>> reduced = BalancedReduction(views, 20, 2, rng)(views)
    >>> reduced.widths, [round(float(np.square(view).sum())) for view in reduced]
    ((4, 10), [50, 50])
    """

    def __init__(
        self, views: Views, n_components: int, n_clusters: int, rng: np.random.Generator
    ) -> None:
        max_components = max(views.n_samples // _SAMPLES_PER_COMPONENT, n_clusters)
        self.n_components = min(n_components, max_components)
        self._reduction = ViewPCA(views, self.n_components, rng)
        self._scales: Array | None = None

    def __call__(self, views: Views) -> Views:
        """Return the scaled scores. The first call fits the scales, so pass the training views."""
        views = self._reduction(views)
        if self._scales is None:
            squared_norms = [np.einsum("ij,ij->", view, view, dtype=float) for view in views]
            rms_norms = np.sqrt(squared_norms / views.present.sum(axis=0))
            self._scales = 1 / np.where(rms_norms > _ROUNDING_ERROR, rms_norms, np.inf)
        scales = self._scales.astype(np.float32)
        return views.replace_matrices(map(np.multiply, views, scales, strict=True))
