"""k-means on generalised canonical variates."""

from typing import ClassVar

from mvbench import Array, Count, Method, Views, Weight
from mvbench.toolkit.cca import fit_generalised_cca
from mvbench.toolkit.directions import normalise_rows
from mvbench.toolkit.kmeans import kmeans
from mvbench.toolkit.pca import reduce_views


class CCA(Method):
    """Clusters the orthonormal G that minimises Σ_v ‖G − X_v A_v‖² + r_v ‖A_v‖².

    Chaudhuri, Kakade, Livescu and Sridharan, "Multi-View Clustering via Canonical Correlation
    Analysis", ICML 2009, extended to any number of views by MAXVAR.

    Parameters
    ----------
    components : int
        The number of principal components kept of each view.
    ridge : float
        The ridge penalty, as a multiple of a view's mean squared singular value.
    dimensions : int or None
        The number of shared variates that are clustered. None uses one per cluster.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster label of each sample.
    embedding_ : ndarray of shape (n_samples, width)
        The learnt representation of each sample.
    details_ : dict
        `explained`, the fraction of each variate that the views explain, on average.
    """

    components: Count = 50
    ridge: Weight = 0.3
    dimensions: Count | None = None

    search_space: ClassVar = {"components": [20, 50, 100, 200], "ridge": [0.1, 0.3, 1.0, 3.0, 10.0]}

    def cluster(self, views: Views) -> Array:
        dimensions = self.dimensions or self.n_clusters
        scores = reduce_views(views, max(self.components, dimensions), self.rng_)
        variates, explained = fit_generalised_cca(scores, dimensions, self.rng_, self.ridge)
        self.embedding_ = normalise_rows(variates)
        self.details_ = {"explained": explained.tolist()}
        return kmeans(self.embedding_, self.n_clusters, self.rng_).labels
