"""Spectral clustering of one view."""

from copy import deepcopy
from typing import ClassVar

import numpy as np

from mvbench import Array, Matrix, Views
from mvbench.toolkit.communities import compute_graph_mixing, compute_modularity
from mvbench.toolkit.eigen import compute_top_eigenpairs
from mvbench.toolkit.kmeans import kmeans
from mvbench.toolkit.locality import reorder_graph
from mvbench.toolkit.prepare import unit_rows
from mvbench_baselines.shared.affinities import PAPER_SETTINGS, AffinityMethod


class SpectralSingle(AffinityMethod):
    """Maximises tr(Uᵀ N U) over orthonormal U, for one view's normalised affinity N.

    Ng, Jordan and Weiss, "On Spectral Clustering: Analysis and an Algorithm", NIPS 2001.

    Parameters
    ----------
    view : str or None
        The name of the view to cluster. None selects the view whose clusters have the highest mean
        modularity over all views' graphs.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster label of each sample.
    embedding_ : ndarray of shape (n_samples, width)
        The learnt representation of each sample.
    details_ : dict
        `view`, the selected view's name, and `modularity`, each candidate's score by name.
    """

    view: str | None = None

    presets: ClassVar = {"paper": PAPER_SETTINGS}

    def cluster(self, views: Views) -> Array:
        candidates = views if self.view is None else views.select_views([self.view])
        affinities = [self.compute_affinity(view) for view in candidates]
        embeddings, labels, modularities = [], [], []
        for affinity in affinities:
            # Each view uses the same random state, so the result equals that of setting `view`.
            embedding, view_labels = self._cluster_affinity(affinity, deepcopy(self.rng_))
            scores = [compute_modularity(compute_graph_mixing(a, view_labels)) for a in affinities]
            embeddings.append(embedding)
            labels.append(view_labels)
            modularities.append(float(np.mean(scores)))
        best = int(np.argmax(modularities))
        self.embedding_ = embeddings[best]
        self.details_ = {
            "view": candidates.names[best],
            "modularity": dict(zip(candidates.names, modularities, strict=True)),
        }
        return np.asarray(labels[best])

    def _cluster_affinity(self, affinity: Matrix, rng: np.random.Generator) -> tuple[Array, Array]:
        _, eigenvectors = compute_top_eigenpairs(reorder_graph(affinity), self.n_clusters, rng)
        embedding = unit_rows(eigenvectors)
        return embedding, kmeans(embedding, self.n_clusters, rng).labels
