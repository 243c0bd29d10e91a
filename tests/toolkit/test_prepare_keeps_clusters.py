"""The default preparation preserves well-separated clusters. Each seed draws new shapes."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from mvbench import Views, load_dataset
from mvbench.protocol.label_free import LabelFreeScorer
from mvbench.protocol.metrics import compute_scores
from mvbench.toolkit.cluster_count import estimate_clusters
from mvbench.toolkit.prepare import prepare
from mvbench_autofuse import AutoFuse
from mvbench_baselines.kmeans_concat.method import KMeansConcat

SEEDS = range(100, 103)


def make_labels(rng, sizes):
    return rng.permutation(np.repeat(np.arange(len(sizes)), sizes))


def draw_sizes(rng):
    return rng.integers(50, 100, size=rng.integers(3, 6))


def make_collinear_blobs(rng, sizes, widths, separation):
    classes = make_labels(rng, sizes)
    views = [separation * classes[:, None] + rng.normal(size=(len(classes), w)) for w in widths]
    return views, classes


def make_blobs(rng, sizes=None, separation=12):
    """Return views whose two nearest centres are `separation` standard deviations apart."""
    classes = make_labels(rng, draw_sizes(rng) if sizes is None else sizes)
    views = []
    for width in rng.integers(5, 25, size=2):
        centres = rng.normal(size=(classes.max() + 1, width))
        centres *= separation / pdist(centres).min()
        views.append(centres[classes] + rng.normal(size=(len(classes), width)))
    return views, classes


def make_two_single_columns(rng):
    return make_collinear_blobs(rng, [100] * 4, (1, 1), 15)


def make_ten_and_six_columns(rng):
    return make_collinear_blobs(rng, [100] * 4, (10, 6), 4)


def make_shifted_collinear_blobs(rng):
    views, classes = make_collinear_blobs(rng, draw_sizes(rng), rng.integers(2, 80, size=2), 6)
    return [view + rng.uniform(-20, 50) for view in views], classes


def make_poisson_blobs(rng):
    classes = make_labels(rng, [150, 60, 60])
    rates = np.array([0.1, 15, 60])[classes, None]
    return [rng.poisson(rates, (len(classes), w)) for w in (3, rng.integers(20, 60))], classes


def make_rare_classes(rng):
    return make_blobs(rng, [450, 30, 20])


def make_very_rare_classes(rng):
    return make_blobs(rng, [rng.integers(900, 1200), 20, 12])


def make_concentric_clusters(rng):
    classes = make_labels(rng, rng.integers(150, 300, size=2))
    views = []
    for width in rng.integers(2, 6, size=2):
        unit_vectors, noise = rng.normal(size=(2, len(classes), width))
        unit_vectors /= np.linalg.norm(unit_vectors, axis=1, keepdims=True)
        views.append(10 * classes[:, None] * unit_vectors + noise)
    return views, classes


def make_counts(rng, depth):
    classes = make_labels(rng, [30] * 3)
    views = []
    for width in rng.integers(100, 400, size=2):
        log_fold_changes = 1.5 * rng.normal(size=(3, width)) * (rng.random((3, width)) < 0.3)
        rates = np.exp(rng.uniform(0, 2) * rng.normal(size=width) + log_fold_changes)[classes]
        rates *= rng.gamma(10, size=rates.shape)
        totals = depth * np.exp(rng.uniform(-1.5, 1.5, size=(len(classes), 1)))
        views.append(rng.poisson(totals * rates / rates.sum(axis=1, keepdims=True)))
    return views, classes


def make_shallow_counts(rng):
    return make_counts(rng, rng.uniform(300, 1000))


def make_deep_counts(rng):
    return make_counts(rng, 10 ** rng.uniform(4, 7))


def make_long_tails(rng):
    views, classes = make_blobs(rng)
    return [np.exp(rng.uniform(0.5, 1.5) * view) for view in views], classes


def make_outlier_row(rng):
    views, classes = rng.choice([make_blobs, make_shifted_collinear_blobs, make_long_tails])(rng)
    for view in views:
        view[7] = rng.choice([9999, -9999])
    return views, classes


def make_mixed_magnitudes(rng):
    (first, second), classes = make_blobs(rng)
    return [1e200 * first, second * 10.0 ** rng.choice([-200, 0, 200], second.shape[1])], classes


def make_small_magnitudes(rng):
    views, classes = make_blobs(rng)
    return [1e-200 * view for view in views], classes


CONVEX_CASES = [
    make_two_single_columns,
    make_ten_and_six_columns,
    make_shifted_collinear_blobs,
    make_poisson_blobs,
    make_rare_classes,
    make_shallow_counts,
    make_deep_counts,
    make_long_tails,
    make_outlier_row,
    make_mixed_magnitudes,
    make_small_magnitudes,
]


def compute_accuracy(method, views, classes):
    labels = method(int(classes.max()) + 1, random_state=0).fit_predict(views)
    return compute_scores(classes, labels)["acc"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("method", "case"),
    [(method, case) for method in (AutoFuse, KMeansConcat) for case in CONVEX_CASES]
    + [(AutoFuse, make_very_rare_classes), (AutoFuse, make_concentric_clusters)],
)
def test_clusters_are_recovered(method, case, seed):
    assert compute_accuracy(method, *case(np.random.default_rng(seed))) >= 0.95


@pytest.mark.real_data
@pytest.mark.parametrize("method", [AutoFuse, KMeansConcat])
def test_accuracy_on_a_directory_of_sequencing_counts(method):
    dataset = load_dataset(Path(os.environ["MVBENCH_DATA"], "cases", "raw-counts"))
    assert compute_accuracy(method, dataset.views, dataset.classes) >= 0.95


@pytest.mark.parametrize("case", CONVEX_CASES)
def test_the_clusters_are_counted(case):
    rng = np.random.default_rng(SEEDS[0])
    views, classes = case(rng)
    assert estimate_clusters(prepare(Views.of(views)), rng, 10).n_clusters == classes.max() + 1


@pytest.mark.parametrize("case", CONVEX_CASES)
def test_label_free_scores_prefer_the_true_clusters(case):
    rng = np.random.default_rng(SEEDS[0])
    views, classes = case(rng)
    # Merge the last two classes, and split the first at random.
    wrong_labels = np.minimum(classes, classes.max() - 1)
    wrong_labels[(classes == 0) & (rng.random(len(classes)) < 0.5)] = classes.max()
    scorer = LabelFreeScorer(Views.of(views))
    true_scores, wrong_scores = scorer.score_labels(classes), scorer.score_labels(wrong_labels)
    assert true_scores["view_agreement"] > 0.95 > wrong_scores["view_agreement"]
    assert true_scores["silhouette"] > wrong_scores["silhouette"]
