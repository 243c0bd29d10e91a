"""Tests that every classical baseline must pass, with each of its presets."""

import numpy as np
import pytest

from ..support.methods import (
    NOISE,
    SEPARABLE,
    SEPARABLE_CLASSES,
    compute_accuracy,
    get_baseline_specs,
    make_estimator,
)

METHOD_PRESETS = [
    (spec.name, preset)
    for spec in get_baseline_specs(deep=False)
    for preset in ("default", *spec.presets)
    if not spec.best_view_by_labels
]
EDGE_CASES = {
    "one sample": ([NOISE[:1], SEPARABLE[:1]], 1),
    "as many clusters as samples": ([NOISE[:3], SEPARABLE[:3]], 3),
    "one cluster": ([NOISE, SEPARABLE], 1),
    "one column": ([NOISE[:, :1]], 3),
    "all views constant": ([np.ones((40, 4)), np.zeros((40, 50))], 3),
    "a constant view": ([SEPARABLE, np.ones((90, 4))], 3),
    "orthogonal rows": ([np.eye(30, 40)], 2),
    "three distinct rows": ([np.eye(3)[SEPARABLE_CLASSES], np.eye(3, 50)[SEPARABLE_CLASSES]], 5),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", EDGE_CASES)
@pytest.mark.parametrize(("name", "preset"), METHOD_PRESETS)
def test_edge_cases_label_every_sample(name, preset, case):
    views, n_clusters = EDGE_CASES[case]
    labels = make_estimator(name, n_clusters, preset=preset).fit_predict(views)
    assert len(labels) == len(views[0])
    assert set(labels) <= set(range(n_clusters))


@pytest.mark.parametrize(("name", "preset"), METHOD_PRESETS)
def test_single_separable_view_is_clustered_exactly(name, preset):
    labels = make_estimator(name, 3, preset=preset).fit_predict([SEPARABLE])
    assert compute_accuracy(SEPARABLE_CLASSES, labels) == 1
