"""NEMO, neighbourhood-based clustering of samples that may lack views."""

from typing import ClassVar

import numpy as np
from scipy import sparse

from mvbench import Array, Matrix, Share, Views
from mvbench.toolkit.kernels import validate_sample_count
from mvbench_baselines.shared.similarity_networks import PAPER_SETTINGS, SimilarityNetworkMethod


class NEMO(SimilarityNetworkMethod):
    """Averages each pair's relative similarity over the views in which both samples are present.

    Spectral clustering of that network gives the labels.

    Rappoport and Shamir, "NEMO: cancer subtyping by integration of partial multi-omic data", 2019.

    Parameters
    ----------
    neighbour_share : float
        The fraction of a view's samples that each sample keeps as neighbours.
    log_counts : bool
        Whether views of counts are transformed by log(1 + x) first.
    """

    neighbour_share: Share = 0.08
    log_counts: bool = False

    presets: ClassVar = {"paper": {**PAPER_SETTINGS, "neighbour_share": 1 / 6, "log_counts": True}}
    search_space: ClassVar = {
        "neighbour_share": [0.02, 0.04, 0.08, 1 / 6],
        "width": [0.3, 0.5, 0.8],
        "distance": ["squared", "euclidean"],
    }

    def cluster(self, views: Views) -> Array:
        return self.cluster_network(self.build_network(views))

    def build_network(self, views: Views) -> Array:
        """Return the mean relative similarities of `views`, with shape (n_samples, n_samples)."""
        validate_sample_count(views.n_samples, "NEMO")
        total = np.zeros((views.n_samples, views.n_samples), dtype=np.float32)
        for view, kind, mask in zip(views, views.kinds, views.present.T, strict=True):
            pairs = np.s_[:] if mask.all() else np.ix_(mask, mask)
            use_log = self.log_counts and kind == "counts"
            matrix = _apply_log1p(view[mask]) if use_log else view[mask]
            total[pairs] += self._compute_relative_similarities(matrix)
        total += total.T
        if views.is_complete:
            return total / len(views)
        present = views.present.astype(np.float32)
        view_counts = present @ present.T
        total /= np.maximum(view_counts, 1)
        # A pair with no view in common gets the mean of the pairs that have one.
        n_pairs = np.count_nonzero(view_counts) - len(total)
        total[view_counts == 0] = (total.sum() - total.trace()) / np.maximum(n_pairs, 1)
        return total

    def _compute_relative_similarities(self, view: Matrix) -> Array:
        """Return each sample's similarities to its neighbours in `view`, normalised to sum to 1."""
        n_samples = view.shape[0]
        # A sample is one of its own neighbours, so k must be at least 2 to give an edge.
        k = min(max(round(self.neighbour_share * n_samples), 2), n_samples)
        kernel = self.compute_kernel(view, k)
        kernel *= kernel >= np.partition(kernel, -k, axis=1)[:, -k, None]
        kernel /= kernel.sum(axis=1, keepdims=True)
        return kernel


def _apply_log1p(counts: Matrix) -> Matrix:
    return counts.log1p() if sparse.issparse(counts) else np.log1p(counts)
