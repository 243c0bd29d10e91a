"""Tests of k-means on the concatenated views."""

from ..support.methods import compute_mean_accuracy


def test_mean_accuracy_over_five_seeds():
    assert compute_mean_accuracy("kmeans-concat", "handwritten-2v", 5) >= 0.80
