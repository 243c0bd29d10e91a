"""Tests of the CCA baseline."""

from ..support.methods import compute_mean_accuracy


def test_mean_accuracy_over_five_seeds():
    assert compute_mean_accuracy("cca", "handwritten-2v", 5) >= 0.80
