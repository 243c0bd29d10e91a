"""Tests that every deep baseline must pass, in addition to the contract of all methods."""

import numpy as np
import pytest

from ..support.methods import compute_accuracy, get_baseline_specs, make_blobs, make_estimator

SPECS = get_baseline_specs(deep=True)
parametrize_methods = pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.name)


def make_fast_estimator(spec, n_clusters, **settings):
    """Return the estimator of `spec`, with every stage shortened to a few steps."""
    overrides = {"max_steps": 6, "rounds": 2, "round_steps": 2, "matching_steps": 2, "restarts": 1}
    parameters = make_estimator(spec.name, n_clusters).get_params()
    overrides = {key: value for key, value in overrides.items() if key in parameters}
    return make_estimator(spec.name, n_clusters, **overrides, **settings)


@parametrize_methods
def test_only_reconstructions_have_no_presets(spec):
    assert bool(spec.presets) != spec.provenance.startswith("A reconstruction")


@pytest.mark.parametrize("spec", [s for s in SPECS if s.presets], ids=lambda spec: spec.name)
def test_paper_preset_runs(spec):
    model = make_fast_estimator(spec, 3, preset="paper").fit(make_blobs(24, 3)[0])
    assert (model.components, model.labels_.shape) == (0, (24,))
    assert np.ptp(model.embedding_, axis=0).max() > 0
    assert model.history_


@parametrize_methods
def test_training_lowers_the_loss_and_snapshots_change_nothing(spec):
    views, _ = make_blobs(60, 3)
    reference = make_fast_estimator(spec, 3).fit(views)
    recorded = make_fast_estimator(spec, 3).fit(views, snapshots=True)
    np.testing.assert_array_equal(reference.embedding_, recorded.embedding_)
    assert len(recorded.snapshots_) > 1
    assert all(
        s["embedding"].shape == reference.embedding_.shape for s in recorded.snapshots_.values()
    )

    model = make_estimator(spec.name, 3).fit(views)
    stages = [record["stage"] for record in model.history_]
    longest = max(reversed(stages), key=stages.count)
    losses = [record["loss"] for record in model.history_ if record["stage"] == longest]
    assert np.mean(losses[-5:]) < np.mean(losses[:2])


@parametrize_methods
@pytest.mark.parametrize(
    ("n_samples", "n_clusters", "widths"),
    [(3, 3, (4, 2)), (2, 1, (3, 3)), (30, 2, (5,)), (30, 2, (1, 6)), (30, 4, (3,) * 12)],
)
def test_edge_case_shapes(spec, n_samples, n_clusters, widths):
    model = make_fast_estimator(spec, n_clusters).fit(make_blobs(n_samples, n_clusters, widths)[0])
    assert set(model.labels_) <= set(range(n_clusters))
    assert len(model.labels_) == len(model.embedding_) == n_samples
    assert np.isfinite(model.embedding_).all()


@parametrize_methods
def test_constant_view_gives_finite_embedding(spec):
    views, _ = make_blobs(30, 3)
    model = make_fast_estimator(spec, 3).fit([*views, np.ones((30, 2))])
    assert np.isfinite(model.embedding_).all()


@parametrize_methods
def test_collinear_clusters_are_separated(spec):
    classes = np.arange(120) % 4
    views = list(15 * classes[:, None] + np.random.default_rng(0).normal(size=(2, 120, 1)))
    model = make_estimator(spec.name, np.int64(4))
    assert compute_accuracy(classes, model.fit_predict(views)) > 0.95
