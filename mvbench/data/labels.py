"""Functions that detect missing labels and encode labels as class indices."""

import numpy as np

from mvbench.data.matrix import Array


def find_missing(values: Array) -> Array:
    """Return a boolean mask of the `values` that are NaN, None, `pandas.NA` or empty strings."""
    if values.dtype == object:
        return np.isin(values.astype(str), ["", "nan", "<NA>"]) | [v is None for v in values]
    return np.asarray(values == "" if values.dtype.kind == "U" else values != values)


def encode_labels(labels: Array) -> Array:
    """Return class indices from 0 in the sorted order of `labels`, with -1 for a missing label."""
    has_label = ~find_missing(labels)
    classes = np.full(len(labels), -1)
    classes[has_label] = np.unique(labels[has_label], return_inverse=True)[1]
    return classes


def normalise_missing_labels(labels: Array) -> Array:
    """Return `labels` with None for each missing value, or unchanged if none is missing.

    Where labels are missing and all the others are integer-valued floats, those become integers.
    """
    if not (is_missing := find_missing(labels)).any():
        return labels
    observed = labels[~is_missing]
    is_integral = observed.dtype.kind == "f" and not (observed % 1).any()
    result = np.full(len(labels), None)
    result[~is_missing] = observed.astype(int) if is_integral else observed
    return result
