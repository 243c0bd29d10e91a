"""The base class of the spectral baselines, which computes an affinity matrix for each view."""

from typing import ClassVar, Literal

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from mvbench import Array, Count, InputError, Matrix, Method, Weight
from mvbench.toolkit.graphs import build_neighbour_graph, normalise_graph
from mvbench.toolkit.kernels import normalise_kernel

MAX_GAUSSIAN_SAMPLES = 10_000
PAPER_SETTINGS = {"preprocess": "none", "affinity": "gaussian"}


class AffinityMethod(Method):
    """Base class of methods that use each view's normalised affinity N = D^-½ W D^-½.

    Parameters
    ----------
    affinity : {"neighbours", "gaussian"}
        The affinity matrix W: the common sparse neighbour graph, or a dense Gaussian kernel whose
        bandwidth is the median distance.
    neighbours : int
        The number of nearest neighbours of each sample in the graph.
    regularisation : float
        The multiple of the mean degree that is added to every degree in D, so that small connected
        components do not take an eigenvector.
    """

    affinity: Literal["neighbours", "gaussian"] = "neighbours"
    neighbours: Count = 50
    regularisation: Weight = 0.0

    search_space: ClassVar = {
        "neighbours": [10, 20, 30, 50],
        "regularisation": [0.0, 0.1, 0.3, 1.0],
    }

    def compute_affinity(self, view: Matrix) -> Matrix:
        """Return the normalised affinity of `view`, with shape (n_samples, n_samples)."""
        if self.affinity == "gaussian":
            return _compute_gaussian_affinity(view)
        graph = build_neighbour_graph(view, self.neighbours, device=self.device)
        return normalise_graph(graph, self.regularisation)


def _compute_gaussian_affinity(view: Matrix) -> Array:
    if view.shape[0] > MAX_GAUSSIAN_SAMPLES:
        raise InputError(
            f"affinity=gaussian supports at most {MAX_GAUSSIAN_SAMPLES:,} samples, got "
            f"{view.shape[0]:,}. Use affinity=neighbours."
        )
    kernel: Array = euclidean_distances(view, squared=True)
    median = np.median(kernel) or (np.median(kernel[kernel > 0]) if kernel.any() else 1)
    np.exp(kernel / (-2 * median), out=kernel)
    return normalise_kernel(kernel)
