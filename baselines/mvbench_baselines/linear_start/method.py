"""k-means on the linear embedding that initialises the `assisted` presets, with no training."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from mvbench import Array, Count, Method, Views
from mvbench.toolkit.balanced import BalancedReduction
from mvbench.toolkit.directions import normalise_rows
from mvbench.toolkit.kmeans import kmeans
from mvbench.toolkit.linear_start import fit_linear_maps, get_code_width, get_init_sample_size


class LinearStart(Method):
    """k-means on a linear code of what the views share, smoothed among neighbours.

    A sample's code is the mean over its present views. Codes are centred and normalised before they
    are clustered.

    Parameters
    ----------
    components : int
        The maximum number of principal components kept of each view.
    restarts : int
        The number of initialisations of each k-means. The result with the lowest inertia is kept.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster label of each sample.
    embedding_ : ndarray of shape (n_samples, width)
        The learnt representation of each sample.
    """

    components: Count = 48
    restarts: Count = 30

    search_space: ClassVar[Mapping[str, Any]] = {"components": [16, 32, 48, 64, 96, 128, 192]}

    def cluster(self, views: Views) -> Array:
        scores = BalancedReduction(views, self.components, self.n_clusters, self.rng_)(views)
        sample, max_samples = list(scores), get_init_sample_size(self.n_clusters)
        if views.n_samples > max_samples:
            rows = self.rng_.choice(views.n_samples, max_samples, replace=False)
            sample = [view[rows] for view in scores]
        code_width = get_code_width(self.n_clusters)
        maps, _ = fit_linear_maps(sample, self.n_clusters, code_width, self.rng_)
        codes = np.sum(list(map(np.matmul, scores, maps, strict=True)), axis=0)
        codes /= views.present.sum(axis=1, keepdims=True)
        self.embedding_ = normalise_rows(codes - codes.mean(axis=0))
        return kmeans(self.embedding_, self.n_clusters, self.rng_, self.restarts).labels
