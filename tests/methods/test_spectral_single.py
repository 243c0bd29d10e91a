"""Tests of spectral clustering of one view."""

import numpy as np
import pytest

from mvbench import Views
from mvbench_baselines.spectral_single.method import SpectralSingle

from ..support.methods import NOISE, SEPARABLE, SEPARABLE_CLASSES, compute_accuracy, make_estimator


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_selects_best_view_by_default(preset):
    views = Views.of([NOISE, SEPARABLE], names=["noise", "separable"])
    automatic, explicit = (
        SpectralSingle(3, view=view, preset=preset, random_state=0).fit(views)
        for view in (None, "noise")
    )
    assert automatic.details_["view"] == "separable"
    assert compute_accuracy(SEPARABLE_CLASSES, automatic.labels_) == 1
    assert explicit.details_["view"] == "noise"
    assert compute_accuracy(SEPARABLE_CLASSES, explicit.labels_) < 0.6


def test_automatic_and_explicit_view_agree():
    views = [NOISE, SEPARABLE]
    automatic, explicit = (
        make_estimator("spectral-single", 7, view=v).fit(views) for v in (None, "view2")
    )
    assert np.array_equal(automatic.labels_, explicit.labels_)
