"""k-means on the concatenated views."""

from typing import ClassVar

from mvbench import Array, Count, Method, Views
from mvbench.toolkit.kmeans import kmeans
from mvbench.toolkit.prepare import join


class KMeansConcat(Method):
    """Minimises the squared distance from each sample's concatenated views to its centroid.

    Lloyd, "Least Squares Quantization in PCM", IEEE Transactions on Information Theory, 1982.

    Parameters
    ----------
    restarts : int
        The number of initialisations of each k-means. The result with the lowest inertia is kept.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster label of each sample.
    details_ : dict
        `inertia`, the value of the objective.
    """

    restarts: Count = 20

    search_space: ClassVar = {"restarts": [5, 10, 20]}

    def cluster(self, views: Views) -> Array:
        result = kmeans(join(views), self.n_clusters, self.rng_, self.restarts)
        self.details_ = {"inertia": result.inertia}
        return result.labels
