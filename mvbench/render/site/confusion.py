"""The chart of a confusion matrix, and the table of its largest off-diagonal counts."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from mvbench.data.matrix import Array
from mvbench.protocol.metrics import compute_contingency
from mvbench.render.scores import format_percent
from mvbench.render.site.labels import measure_text, truncate_name
from mvbench.render.table import Table

_WIDTH = 440
_MIN_CELL_SIZE = 17
_MAX_PAIRS = 10


def build_confusion_chart(labels: Array, clusters: Array) -> dict[str, Any]:
    """Return the template fields for the confusion matrix of `labels` and `clusters`.

    A cell's intensity is its fraction of the class. With many classes, the chart grows so that
    every class keeps its label.
    """
    matrix, classes, predicted = _compute_confusion_matrix(labels, clusters)
    rows, columns = ([truncate_name(name, 14) for name in names] for names in (classes, predicted))
    margin = max(map(measure_text, rows)) + 10
    cell_size = max((_WIDTH - margin) / max(matrix.shape), _MIN_CELL_SIZE)
    fractions = matrix / matrix.sum(axis=1, keepdims=True)
    return {
        "width": max(margin + cell_size * len(columns) + 1, _WIDTH),
        "height": margin + cell_size * len(rows) + 22,
        "margin": margin,
        "cell_size": cell_size,
        "rows": rows,
        "columns": columns,
        "font_size": min(12, 1.5 * cell_size / len(str(matrix.max()))),
        "cells": [(r, c, matrix[r, c], fractions[r, c]) for r, c in np.argwhere(matrix)],
    }


def build_top_errors_table(labels: Array, clusters: Array) -> Table | None:
    matrix, classes, predicted = _compute_confusion_matrix(labels, clusters)
    errors = matrix * (np.array(classes)[:, None] != np.array(predicted))
    n_pairs, rows = min(np.count_nonzero(errors), _MAX_PAIRS), []
    for index in np.argsort(-errors, axis=None, kind="stable")[:n_pairs]:
        r, c = divmod(int(index), errors.shape[1])
        percent = format_percent(errors[r, c] / matrix[r].sum(), 0)
        rows.append([classes[r], predicted[c], f"{errors[r, c]:,}", percent])
    header = ["Class", "Taken for", "Samples", "% of the class"]
    table = Table(title="Most confused", header=header, sections=[rows], n_labels=2)
    return table if rows else None


def _compute_confusion_matrix(labels: Array, clusters: Array) -> tuple[Array, list[str], list[str]]:
    """Return the (n_classes, n_clusters) counts, the class names and the cluster names.

    Clusters are ordered and named by the matching to classes that ACC uses.
    """
    matrix, classes = compute_contingency(labels, clusters), list(map(str, np.unique(labels)))
    class_indices, cluster_indices = linear_sum_assignment(matrix, maximize=True)
    unmatched = np.setdiff1d(np.arange(matrix.shape[1]), cluster_indices)
    names = [classes[index] for index in class_indices] + ["(no class)"] * len(unmatched)
    return matrix[:, [*cluster_indices, *unmatched]], classes, names
