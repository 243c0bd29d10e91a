"""Soft co-training, which refines labels with the predictions of a classifier for each view."""

import numpy as np
from scipy.special import softmax

from mvbench import Array
from mvbench.toolkit.communities import encode_one_hot
from mvbench.toolkit.fusion import ViewFusion, build_transition_matrix
from mvbench_autofuse.view_classifiers import LinearViewClassifier

_N_ITER = 8
_INVERSE_TEMPERATURE = 0.7
_SMOOTHING = 0.3
_PRIOR_CORRECTION = 0.9
_SINKHORN_ITERATIONS = 15


def co_train_labels(fusion: ViewFusion, labels: Array, *, equal_sizes: bool) -> Array:
    """Refine `labels` by repeatedly multiplying the predicted probabilities of all views.

    Soft labels escape fixed points of hard voting, because a small change in one sample's
    probabilities still affects the others. With `equal_sizes`, the clusters are constrained to
    equal sizes. The result is numbered from 0.
    """
    soft_labels = encode_one_hot(labels, labels.max() + 1)
    weights = fusion.weights / fusion.weights.sum()
    classifiers = [LinearViewClassifier(code) for code in fusion.codes]
    fused_transition = build_transition_matrix(fusion.graph)
    transitions = list(map(build_transition_matrix, fusion.view_graphs))

    def compute_log(probabilities: Array) -> Array:
        return np.asarray(np.log(probabilities + _SMOOTHING / soft_labels.shape[1]))

    for _ in range(_N_ITER):
        logits = compute_log(fused_transition @ soft_labels)
        for weight, classifier, transition in zip(weights, classifiers, transitions, strict=True):
            linear_logits = compute_log(classifier.fit_predict_proba(soft_labels))
            logits += weight * (linear_logits + compute_log(transition @ soft_labels) / 2)
        if equal_sizes:
            # With equal sizes no cluster can absorb another, so the temperature can be lower.
            update = apply_sinkhorn(softmax(2 * _INVERSE_TEMPERATURE * logits, axis=1))
        else:
            # Every prediction favours the large clusters, which would otherwise keep growing.
            correction = _PRIOR_CORRECTION * compute_log(soft_labels.mean(axis=0))
            update = softmax(_INVERSE_TEMPERATURE * logits - correction, axis=1)
        soft_labels = (soft_labels + update) / 2
    return np.asarray(np.unique(soft_labels.argmax(axis=1), return_inverse=True)[1])


def apply_sinkhorn(probabilities: Array) -> Array:
    """Return the Sinkhorn scaling of `probabilities`: row sums of 1, about equal column sums."""
    probabilities = np.maximum(probabilities, 1e-11)
    scales = np.ones_like(probabilities[0])
    for _ in range(_SINKHORN_ITERATIONS):
        scales = 1 / ((1 / (probabilities @ scales)) @ probabilities)
        scales /= scales.max()
    return np.asarray(probabilities * scales / (probabilities @ scales)[:, None])
