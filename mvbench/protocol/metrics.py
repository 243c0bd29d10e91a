"""Scores of a clustering against the true classes, all from one contingency table."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from mvbench.data.matrix import Array


def compute_contingency(classes: Array, clusters: Array) -> Array:
    """Return the sample counts, with shape (n_classes, n_clusters)."""
    rows, columns = (np.unique(labels, return_inverse=True)[1] for labels in (classes, clusters))
    shape = (rows.max() + 1, columns.max() + 1)
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)


def compute_scores(classes: Array, clusters: Array) -> dict[str, float]:
    """Return ACC, NMI (geometric and arithmetic), ARI, purity and pairwise F1 of `clusters`."""
    table = compute_contingency(classes, clusters).astype(float)
    n_samples, class_sizes, cluster_sizes = table.sum(), table.sum(axis=1), table.sum(axis=0)
    class_entropy, cluster_entropy = _compute_entropy(class_sizes), _compute_entropy(cluster_sizes)
    mutual_info = max(class_entropy + cluster_entropy - _compute_entropy(table), 0)
    true_pairs, class_pairs, cluster_pairs = map(_count_pairs, (table, class_sizes, cluster_sizes))
    expected_pairs = class_pairs * cluster_pairs / max(_count_pairs(n_samples), 1)
    max_pairs = (class_pairs + cluster_pairs) / 2
    # Where a denominator is zero, a score is 1 for equal partitions and 0 otherwise.
    is_identical = float(np.count_nonzero(table) == table.shape[0] == table.shape[1])

    def divide_safely(numerator: float, denominator: float) -> float:
        return min(float(numerator / denominator), 1.0) if denominator > 0 else is_identical

    return {
        "acc": divide_safely(table[linear_sum_assignment(table, maximize=True)].sum(), n_samples),
        "nmi": divide_safely(mutual_info, np.sqrt(class_entropy * cluster_entropy)),
        "ari": divide_safely(true_pairs - expected_pairs, max_pairs - expected_pairs),
        "nmi_arithmetic": divide_safely(mutual_info, (class_entropy + cluster_entropy) / 2),
        "purity": divide_safely(table.max(axis=0).sum(), n_samples),
        "f1": divide_safely(true_pairs, max_pairs),
    }


def _compute_entropy(counts: Array) -> float:
    proportions = counts[counts > 0] / counts.sum()
    return float(-(proportions * np.log(proportions)).sum())


def _count_pairs(counts: Array) -> float:
    return float((counts * (counts - 1) / 2).sum())
