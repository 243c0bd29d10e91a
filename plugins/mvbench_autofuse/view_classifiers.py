"""Per-view classifiers that predict a sample's cluster from the labels of other samples."""

import numpy as np
from scipy import linalg
from scipy.special import softmax

from mvbench import Array, Matrix, Views
from mvbench.toolkit.communities import compute_mixing_matrix, compute_mutual_info
from mvbench.toolkit.directions import RowNormaliser
from mvbench.toolkit.fusion import build_transition_matrix
from mvbench.toolkit.graphs import build_sparse_graph
from mvbench.toolkit.neighbours import find_nearest_neighbours

_SMOOTHING = 0.02


class LinearMap:
    """Ridge regression of `embedding` on the concatenated `codes`, to embed new samples."""

    def __init__(self, codes: Views, embedding: Array) -> None:
        concatenated = np.hstack(list(codes))
        gram = (concatenated.T @ concatenated).astype(np.float64)
        gram += np.eye(len(gram)) * (1e-3 * gram.diagonal().mean() + 1e-9)
        self._coefficients = linalg.solve(gram, concatenated.T @ embedding, assume_a="pos")

    def __call__(self, codes: Views) -> Array:
        return np.asarray(np.hstack(list(codes)) @ self._coefficients.astype(np.float32))


class ConfusionModel:
    """The confusion matrix of a classifier's `predictions` against `soft_labels`."""

    def __init__(self, soft_labels: Array, predictions: Array) -> None:
        confusion = soft_labels.T @ predictions + 1e-3
        probabilities = confusion / confusion.sum(axis=1, keepdims=True)
        self._log_probabilities = np.log(probabilities + _SMOOTHING / len(confusion)).T
        self.mutual_info = compute_mutual_info(compute_mixing_matrix(soft_labels, predictions))

    def compute_log_likelihood(self, predictions: Array) -> Array:
        """Return the log-likelihood of `predictions` under each cluster; 0 for a row of zeros."""
        return np.asarray(predictions @ self._log_probabilities)


class LinearViewClassifier:
    """Ridge regression on one view's `code`, followed by linear discriminant analysis."""

    def __init__(self, code: Array) -> None:
        # The code's columns are orthogonal, so the regression needs no solver.
        squared_norms = np.einsum("ij,ij->j", code, code)
        self._inverse_gram = 1 / (squared_norms + squared_norms.mean() + 1e-12)
        self._code = code
        self._leverage = np.minimum(np.square(code) @ self._inverse_gram, 0.99)[:, None]

    def fit_predict_proba(self, soft_labels: Array) -> Array:
        """Fit to `soft_labels`, and return the leave-one-out probabilities of each sample."""
        is_present = self._code.any(axis=1, keepdims=True)
        counts = (soft_labels * is_present).sum(axis=0) + 1e-3
        targets = (soft_labels - counts / counts.sum()) * is_present
        self._coefficients = self._inverse_gram[:, None] * (self._code.T @ targets)
        scores = (self._code @ self._coefficients - self._leverage * targets) / (1 - self._leverage)
        centres = soft_labels.T @ scores / counts[:, None]
        residuals = ((scores - soft_labels @ centres) * is_present).astype(np.float64)
        covariance = residuals.T @ residuals / counts.sum()
        covariance += np.eye(len(covariance)) * (0.01 * covariance.diagonal().mean() + 1e-9)
        self._axes = linalg.solve(covariance, centres.T, assume_a="pos").astype(np.float32)
        self._intercepts = np.log(counts) - np.einsum("ij,ji->i", centres, self._axes) / 2
        return np.asarray(self._apply_discriminant(scores) * is_present)

    def predict_proba(self, code: Array) -> Array:
        """Return the cluster probabilities for each row of `code`, or zeros for an absent row."""
        is_present = code.any(axis=1, keepdims=True)
        return np.asarray(self._apply_discriminant(code @ self._coefficients) * is_present)

    def _apply_discriminant(self, scores: Array) -> Array:
        logits = scores @ self._axes + self._intercepts
        # Without the lower bound, tiny probabilities are subnormal numbers, which are very slow.
        logits = np.maximum(logits - logits.max(axis=1, keepdims=True), -30)
        return np.asarray(softmax(logits, axis=1))


class KnnViewClassifier:
    """A k-nearest-neighbour classifier on the `code` of one view, or on the canonical variates."""

    def __init__(self, code: Array, graph: Matrix, n_neighbours: int, device: str) -> None:
        self._is_present = code.any(axis=1)
        self._normaliser = RowNormaliser.fit(code[self._is_present])
        self._points = self._normaliser(code[self._is_present])
        self._transition = build_transition_matrix(graph)
        self._n_neighbours, self._device = n_neighbours, device

    def fit_predict_proba(self, soft_labels: Array) -> Array:
        """Store `soft_labels`, and return their mean over each sample's neighbours in the graph."""
        self._soft_labels = soft_labels
        return np.asarray(self._transition @ soft_labels)

    def predict_proba(self, code: Array, adjacency: Matrix | None) -> Array:
        """Return the cluster probabilities for each row of `code`.

        If the view is a graph, `adjacency` has the edges from these samples to the training
        samples.
        """
        predictions = np.zeros((len(code), self._soft_labels.shape[1]), dtype=np.float32)
        is_present = code.any(axis=1)
        if is_present.any() and len(self._points):
            queries = self._normaliser(code[is_present])
            indices, sq_distances = find_nearest_neighbours(
                queries, self._n_neighbours, reference=self._points, device=self._device
            )
            weights = np.exp(-sq_distances / (sq_distances.mean(axis=1, keepdims=True) + 1e-12))
            graph = build_sparse_graph(indices, weights, len(self._points))
            reference_labels = self._soft_labels[self._is_present]
            predictions[is_present] = build_transition_matrix(graph) @ reference_labels
        if adjacency is not None:
            predictions = (predictions + build_transition_matrix(adjacency) @ self._soft_labels) / 2
        return predictions
