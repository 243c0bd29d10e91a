"""The classifier ensemble that refines the selected partition and labels new samples."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from mvbench import Array, Views
from mvbench.toolkit.communities import compute_mixing_matrix, compute_mutual_info, encode_one_hot
from mvbench.toolkit.fusion import ViewFusion, build_transition_matrix, get_adjacency
from mvbench.toolkit.sampling import iter_chunks, select_rows
from mvbench_autofuse.view_classifiers import (
    ConfusionModel,
    KnnViewClassifier,
    LinearMap,
    LinearViewClassifier,
)

_MAX_ITER = 6
_LINEAR_SMOOTHING = 0.3
_NEIGHBOUR_WEIGHT = 2


class ViewEnsemble:
    """Naive Bayes ensemble of two classifiers per view: k-nearest neighbours and ridge regression.

    Each k-NN classifier is weighted by its confusion matrix on `labels`. So a weak view adds little
    evidence, a view of noise adds none, and a view that confuses two clusters still distinguishes
    the others.

    Parameters
    ----------
    fusion : ViewFusion
        The fused views of the training samples.
    labels : ndarray of shape (n_samples,)
        The initial labels, numbered from 0.

    Attributes
    ----------
    labels : ndarray of shape (n_samples,)
        The refined labels.
    confidence : ndarray of shape (n_samples,)
        The probability of each refined label.
    """

    def __init__(self, fusion: ViewFusion, labels: Array) -> None:
        self._encoder, self._kinds = fusion.encoder, fusion.codes.kinds
        self._linear = [LinearViewClassifier(code) for code in fusion.codes]
        self._variate_map = LinearMap(fusion.codes, fusion.variates)
        features = [*fusion.codes, self._variate_map(fusion.codes)]
        graphs = [*fusion.view_graphs, fusion.variate_graph]
        self._knn = [
            KnnViewClassifier(code, graph, fusion.n_neighbours, fusion.device)
            for code, graph in zip(features, graphs, strict=True)
        ]
        transition, n_clusters = build_transition_matrix(fusion.graph), labels.max() + 1
        soft_labels = encode_one_hot(labels, n_clusters)
        for _ in range(_MAX_ITER):
            linear, knn, _ = self._fit_classifiers(soft_labels)
            # Training samples use the fused graph. New samples use the variates instead.
            fused = transition @ soft_labels
            fused_logits = ConfusionModel(soft_labels, fused).compute_log_likelihood(fused)
            logits = linear + knn + _NEIGHBOUR_WEIGHT * fused_logits
            if len(np.unique(logits.argmax(axis=1))) < n_clusters:
                break
            labels = logits.argmax(axis=1)
            # Damping prevents two neighbours from swapping labels indefinitely.
            soft_labels = (soft_labels + encode_one_hot(labels, n_clusters)) / 2
        linear, knn, variate_logits = self._fit_classifiers(encode_one_hot(labels, n_clusters))
        logits = linear + knn + variate_logits
        self.labels = labels
        self.confidence = self._compute_probabilities(logits)[np.arange(len(labels)), labels]
        is_changed = linear.argmax(axis=1) != logits.argmax(axis=1)
        margins = _compute_margin(linear)
        self._margin_threshold = margins[is_changed].max(initial=margins.min())

    def compute_view_weights(self) -> Array:
        """Return each view's fraction of the mutual information between classifiers and labels."""
        knn_info = np.array([confusion.mutual_info for confusion in self._knn_confusions[:-1]])
        mutual_info = self._linear_mutual_info + _NEIGHBOUR_WEIGHT * knn_info + 1e-12
        return np.asarray(mutual_info / mutual_info.sum())

    def predict(self, views: Views) -> tuple[Array, Array]:
        """Return the label and confidence of each sample of the prepared `views`."""
        views = replace(views, kinds=self._kinds)
        results = [self._predict_chunk(chunk) for chunk in iter_chunks(views)]
        labels, confidence = map(np.concatenate, zip(*results, strict=True))
        return labels, confidence

    def _predict_chunk(self, views: Views) -> tuple[Array, Array]:
        codes = self._encoder(views)
        linear = map(LinearViewClassifier.predict_proba, self._linear, codes, strict=True)
        logits = self._compute_linear_logits(list(linear))
        # The neighbour search is slow, and never changed a training label with a larger margin.
        is_uncertain = _compute_margin(logits) <= self._margin_threshold
        views, codes = select_rows(views, is_uncertain), select_rows(codes, is_uncertain)
        features = [*codes, self._variate_map(codes)]
        adjacencies = [*map(get_adjacency, views, views.kinds, strict=True), None]
        knn = map(KnnViewClassifier.predict_proba, self._knn, features, adjacencies, strict=True)
        logits[is_uncertain] += sum(self._compute_knn_logits(list(knn)))
        logits[~is_uncertain] *= 1 + _NEIGHBOUR_WEIGHT
        return logits.argmax(axis=1), self._compute_probabilities(logits).max(axis=1)

    def _fit_classifiers(self, soft_labels: Array) -> tuple[Array, Array, Array]:
        """Fit all classifiers, and return the linear, per-view k-NN and variate k-NN logits."""
        self._prior = soft_labels.mean(axis=0)
        linear = [classifier.fit_predict_proba(soft_labels) for classifier in self._linear]
        knn = [classifier.fit_predict_proba(soft_labels) for classifier in self._knn]
        joints = (compute_mixing_matrix(soft_labels, predictions) for predictions in linear)
        self._linear_mutual_info = np.array(list(map(compute_mutual_info, joints)))
        self._knn_confusions = [ConfusionModel(soft_labels, predictions) for predictions in knn]
        return self._compute_linear_logits(linear), *self._compute_knn_logits(knn)

    def _compute_linear_logits(self, predictions: list[Array]) -> Array:
        """Return the logits of the linear `predictions`, which need no `ConfusionModel`.

        The output of a linear discriminant is already a probability.
        """
        ratios = (np.log(proba / self._prior + _LINEAR_SMOOTHING) for proba in predictions)
        return np.asarray(np.log(self._prior) + sum(ratios))

    def _compute_knn_logits(self, predictions: list[Array]) -> tuple[Array, Array]:
        """Return the summed k-NN logits of the views, and the k-NN logits of the variates."""
        *view_logits, variate_logits = map(
            ConfusionModel.compute_log_likelihood, self._knn_confusions, predictions, strict=True
        )
        return _NEIGHBOUR_WEIGHT * np.sum(view_logits, axis=0), variate_logits

    def _compute_probabilities(self, logits: Array) -> Array:
        """Return the softmax of `logits`, tempered because the classifiers are correlated.

        The temperature increases with the effective number of views.
        """
        n_views = 1 / np.square(self.compute_view_weights()).sum()
        temperature = float((1 + _NEIGHBOUR_WEIGHT) * np.sqrt(n_views))
        return np.asarray(softmax(logits / temperature, axis=1))


def _compute_margin(logits: Array) -> Array:
    """Return the difference between the two largest `logits` in each row."""
    return np.asarray(np.ptp(np.sort(logits, axis=1)[:, -2:], axis=1))
