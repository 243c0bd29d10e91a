"""The base class of SNF and NEMO: SNFtool's kernel and its spectral clustering."""

from typing import Literal

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from mvbench import Array, Count, Matrix, Method, Positive
from mvbench.toolkit import kernels
from mvbench.toolkit.rotation import discretise_embedding

PAPER_SETTINGS = {
    "preprocess": "none",
    "standardise": True,
    "distance": "squared",
    "width": 0.5,
    "starts": 1,
}
# Smaller exponents give subnormal floats, on which arithmetic is many times slower.
_MIN_EXPONENT = -50


class SimilarityNetworkMethod(Method):
    """Base class that fuses each view's dense similarity network, and clusters the result.

    Parameters
    ----------
    standardise : bool
        Whether each column of each view is standardised before the kernel is computed.
    distance : {"squared", "euclidean"}
        Whether the kernel uses squared or plain Euclidean distances.
    width : float
        The kernel's standard deviation, as a multiple of the local distance scale.
    starts : int
        The number of initialisations of the rotation that discretises the spectral embedding.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster label of each sample.
    embedding_ : ndarray of shape (n_samples, width)
        The learnt representation of each sample.
    """

    standardise: bool = False
    distance: Literal["squared", "euclidean"] = "squared"
    width: Positive = 0.8
    starts: Count = 10

    def compute_kernel(self, view: Matrix, neighbours: int) -> Array:
        """Return the (n_samples, n_samples) kernel of `view`, scaled locally by `neighbours`."""
        kernels.validate_sample_count(view.shape[0], type(self).__name__)
        if self.standardise:
            scaler = StandardScaler(with_mean=not sparse.issparse(view))
            view = scaler.fit_transform(view.astype(np.float64))
        distances = kernels.compute_squared_distances(view)
        if self.distance == "euclidean":
            np.sqrt(distances, out=distances)
        return compute_density_kernel(distances, neighbours, self.width)

    def cluster_network(self, network: Array) -> Array:
        """Store the spectral embedding of `network` as `embedding_`, and return its labels."""
        self.embedding_ = kernels.compute_kernel_embedding(network, self.n_clusters, self.rng_)
        return discretise_embedding(self.embedding_, self.rng_, self.starts)


def compute_density_kernel(distances: Array, neighbours: int, width: float) -> Array:
    """Return the normal density of each distance d, up to a constant. Overwrites `distances`.

    The standard deviation is `width` times the mean of three values: d, and each of the two
    samples' mean distance to its `neighbours` nearest neighbours.
    """
    distances /= distances.max() or 1
    k = min(neighbours, len(distances) - 1)
    bandwidths = np.partition(distances, k, axis=1)[:, : k + 1].sum(axis=1) / max(k, 1)
    # A sample whose neighbours are all its duplicates would have a bandwidth of 0.
    bandwidths = np.maximum(bandwidths, 1e-6 * bandwidths.mean() + 1e-20)
    deviations = bandwidths[:, None] + bandwidths
    deviations += distances
    kernel: Array = np.square(np.divide(distances, deviations, out=distances), out=distances)
    kernel *= -4.5 / width**2
    np.exp(np.maximum(kernel, _MIN_EXPONENT, out=kernel), out=kernel)
    kernel /= deviations
    return kernel
