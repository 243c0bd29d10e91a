"""Scores for data without labels, computed on the prepared views for every method."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from sklearn.metrics import silhouette_score

from mvbench.data.matrix import Array, Matrix, dense
from mvbench.data.views import Views
from mvbench.protocol.metrics import compute_scores
from mvbench.store.record import PROTOCOL_VERSION
from mvbench.toolkit.neighbours import find_nearest_neighbours
from mvbench.toolkit.prepare import Rule, prepare

_SAMPLE_SIZE = 2000
_N_NEIGHBOURS = 10


class LabelFreeScorer:
    """Distances and each view's neighbours, on a fixed sample of the rows."""

    def __init__(self, views: Views, protocol: int = PROTOCOL_VERSION) -> None:
        self.rows = np.random.default_rng(0).permutation(views.n_samples)[:_SAMPLE_SIZE]
        squared, n_shared_views = np.zeros((2, len(self.rows), len(self.rows)), dtype=np.float32)
        self.neighbours = []
        prepared = _prepare_for_protocol_1(views) if protocol == 1 else prepare(views)
        for matrix, present in zip(prepared, views.present[self.rows].T, strict=True):
            indices = np.flatnonzero(present)
            points = matrix[self.rows[indices]]
            products = dense(points @ points.T)
            squared_norms = np.diag(products)
            pairs = np.ix_(indices, indices)
            squared[pairs] += squared_norms[:, None] + squared_norms - 2 * products
            n_shared_views[pairs] += 1
            if len(indices) > 1:
                nearest = find_nearest_neighbours(points, _N_NEIGHBOURS).indices
                self.neighbours.append((indices, indices[nearest]))
        # A pair is compared on the views that both have. With none, it gets the mean distance.
        mean_squared = np.full_like(squared, squared.sum() / n_shared_views.sum())
        np.divide(squared, n_shared_views, out=mean_squared, where=n_shared_views > 0)
        self.distances = np.sqrt(mean_squared.clip(0))
        np.fill_diagonal(self.distances, 0)

    def score_labels(self, labels: Array) -> dict[str, float]:
        """Return the silhouette, and the chance-adjusted rate at which neighbours share a label."""
        labels = labels[self.rows]
        proportions = np.bincount(labels) / len(labels)
        if not 1 < np.count_nonzero(proportions) < len(labels):
            return {"silhouette": 0.0, "view_agreement": 0.0}
        chance = proportions @ proportions
        matches = [labels[rows, None] == labels[nearest] for rows, nearest in self.neighbours]
        agreement = np.mean([is_match.mean() for is_match in matches])
        return {
            "silhouette": float(silhouette_score(self.distances, labels, metric="precomputed")),
            "view_agreement": float((agreement - chance) / (1 - chance)),
        }


def compute_stability(labellings: Sequence[Array]) -> list[float]:
    """Return the mean ARI of each of `labellings` with the others."""
    agreement = np.zeros((len(labellings), len(labellings)))
    for first, second in combinations(range(len(labellings)), 2):
        agreement[first, second] = compute_scores(labellings[first], labellings[second])["ari"]
    return [float(total) / (len(labellings) - 1) for total in (agreement + agreement.T).sum(axis=1)]


def _prepare_for_protocol_1(views: Views) -> list[Matrix]:
    """Return `views` prepared as in protocol 1, for rescoring its stored runs."""
    rules: dict[str, Rule] = {"counts": "tfidf", "graph": "tfidf", "pixels": "unit"}
    return [
        prepare(views.select_views([name]), rules.get(kind, "standard"))[0]
        for name, kind in zip(views.names, views.kinds, strict=True)
    ]
