from typing import get_args

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import minmax_scale, normalize, scale

from mvbench import InputError, Views
from mvbench.data.matrix import dense
from mvbench.toolkit.directions import (
    HomogeneousCoordinate,
    RowNormaliser,
    compute_effective_dimension,
)
from mvbench.toolkit.prepare import Preparation, Rule, join, prepare

RNG = np.random.default_rng(0)
REAL = RNG.normal(size=(40, 5)) * [1, 10, 0, 0.01, 5] + 1e3
COUNTS = RNG.poisson(0.05, size=(40, 90)).astype(float)


def prepare_matrix(matrix):
    return prepare(Views.of([matrix]))[0]


def compute_tfidf(counts):
    return TfidfTransformer().fit_transform(counts).toarray()


@pytest.mark.parametrize(
    ("matrix", "kind", "rule", "expected"),
    [
        (COUNTS, "counts", "auto", compute_tfidf(np.log1p(COUNTS))),
        (COUNTS, "counts", "tfidf", compute_tfidf(COUNTS)),
        (COUNTS[:, :40], "graph", "auto", compute_tfidf(COUNTS[:, :40])),
        (REAL, "real", "standard", normalize(scale(REAL))),
        (REAL, "pixels", "auto", normalize(REAL)),
        (REAL, "real", "minmax", minmax_scale(REAL)),
        (COUNTS, "counts", "standard", normalize(scale(COUNTS, with_mean=False))),
        (COUNTS, "counts", "none", COUNTS),
    ],
)
def test_each_rule_matches_scikit_learn(matrix, kind, rule, expected):
    (prepared,) = prepare(Views.of([matrix], kinds=[kind]), rule)
    assert prepared.dtype == np.float32
    assert dense(prepared) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("rule", get_args(Rule.__value__))
def test_sparse_and_dense_inputs_give_equal_results(rule):
    as_dense = prepare(Views.of([REAL, COUNTS]), rule)
    as_sparse = prepare(Views.of([sparse.coo_matrix(REAL), sparse.csc_array(COUNTS)]), rule)
    assert list(map(sparse.issparse, as_sparse)) == [False, True]
    assert np.array_equal(dense(join(as_dense)), dense(join(as_sparse)))


def test_absent_rows_stay_zero_and_do_not_affect_scaling():
    incomplete = np.vstack([REAL, np.full((10, 5), np.nan)])
    prepared = prepare(Views.of([incomplete, np.ones((50, 1))], kinds=["real", "real"]))[0]
    assert prepared[:40] == pytest.approx(prepare_matrix(REAL), abs=1e-6)
    assert not prepared[40:].any()


def test_new_samples_get_the_fitted_scaling():
    views, preparation = Views.of([REAL, COUNTS]), Preparation()
    expected = dense(join(preparation.fit_transform(views)))
    actual = dense(join(preparation.transform(views.take(np.arange(3)))))
    assert np.array_equal(actual, expected[:3])
    with pytest.raises(InputError, match="widths"):
        preparation.transform(Views.of([REAL]))


def test_measurements_are_standardised_projected_and_centred():
    # Nine rows of norm √1.5 or 0, with a root mean square of 1, have the effective dimension 1.
    projected = normalize([[-(1.5**0.5), 2.25], [0, 2.25], [1.5**0.5, 2.25]])
    projected -= projected.mean(axis=0)
    expected = projected / np.sqrt(np.square(projected).sum(axis=1).mean())
    actual = prepare_matrix(np.tile([-7.0, 3, 13], 3)[:, None])
    assert actual[:3] == pytest.approx(expected, abs=1e-5)


def test_homogeneous_coordinate_encodes_the_row_norm():
    projected = HomogeneousCoordinate(radius=3, height=4)(np.array([[0.0, 0], [3, 0], [0, -1e12]]))
    assert projected == pytest.approx(normalize([[0, 0, 4], [3, 0, 4], [0, -6, 4]]))


@pytest.mark.parametrize(("rank", "width"), [(1, 30), (5, 30), (30, 30), (40, 2000)])
def test_effective_dimension_of_isotropic_data_is_its_rank(rank, width):
    points = np.pad(np.random.default_rng(0).normal(size=(500, rank)), [(0, 0), (0, width - rank)])
    assert compute_effective_dimension(points) == pytest.approx(rank, rel=0.03)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("factor", [1e200, 1e-200])
@pytest.mark.parametrize("kind", ["real", "counts", "pixels"])
@pytest.mark.parametrize("rule", ["auto", "tfidf", "standard", "unit", "minmax"])
def test_preparation_is_scale_invariant(rule, kind, factor):
    expected, actual = (
        dense(join(prepare(Views.of([f * REAL, f * COUNTS], kinds=[kind] * 2), rule)))
        for f in (1, factor)
    )
    assert actual == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("factor", [1e200, 1e-200])
def test_rule_none_rejects_extreme_magnitudes(factor):
    with pytest.raises(InputError, match="single precision"):
        prepare(Views.of([factor * REAL]), "none")


def test_power_transform_applies_only_to_skewed_columns():
    normal = np.random.default_rng(0).normal(size=(400, 2))
    prepared = prepare_matrix(np.column_stack([np.exp(3 * normal[:, 0]), 10 + normal[:, 1]]))
    skewed_r, normal_r = (np.corrcoef(prepared[:, j], normal[:, j])[0, 1] for j in (0, 1))
    assert skewed_r > 0.95
    assert normal_r > 0.997


def test_preparation_is_invariant_to_sequencing_depth():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.outer(rng.uniform(1, 20, 50), np.exp(rng.normal(3, 1.5, 40))))
    preparation = Preparation()
    (expected,) = preparation.fit_transform(Views.of([counts]))
    assert preparation.transform(Views.of([7 * counts]))[0] == pytest.approx(expected, abs=1e-5)


def test_outlier_row_does_not_affect_other_rows():
    clean = np.random.default_rng(0).normal(size=(300, 8))
    with_outlier = prepare_matrix(np.vstack([clean, np.full(8, 9999)]))[:-1, :8]
    assert np.corrcoef(with_outlier.ravel(), prepare_matrix(clean)[:, :8].ravel())[0, 1] > 0.999


def test_column_constant_only_in_the_subsample_is_preserved():
    rare = 1e-200 * np.eye(20_000, 30, dtype=float)
    noise = np.random.default_rng(0).normal(size=(20_000, 5))
    rows = prepare_matrix(np.column_stack([rare, noise]))
    assert (rows[:30].argmax(axis=1) == np.arange(30)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (2, 3), (50, 1), (50, 30)])
@pytest.mark.parametrize("value", [0, 0.1, 12, 1e308])
def test_constant_view_is_prepared_to_zeros(shape, value):
    assert not dense(prepare(Views.of([np.full(shape, value)], kinds=["real"]))[0]).any()


@pytest.mark.parametrize(("rank", "keeps_norms"), [(1, True), (3, True), (4, False), (20, False)])
def test_row_normaliser_preserves_norms_only_at_low_rank(rank, keeps_norms):
    rng = np.random.default_rng(0)
    rows = np.pad(rng.normal(size=(400, rank)), [(0, 100), (0, 5)])
    normaliser = RowNormaliser.fit(rows)
    rms_norm = np.sqrt(np.square(rows).sum() / 400)
    assert normaliser(rows) == pytest.approx(rows / rms_norm if keeps_norms else normalize(rows))
    assert np.array_equal(normaliser(rows[:1]), normaliser(rows)[:1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_fit_transform_is_finite_and_equals_transform(seed):
    rng = np.random.default_rng(seed)
    for _ in range(150):
        shape = rng.choice([1, 2, 9, 40, 300]), rng.choice([1, 2, 17, 50])
        values = rng.choice([rng.normal, rng.lognormal, rng.poisson])(20, size=shape).astype(float)
        values *= rng.random(shape) < rng.choice([0.03, 0.4, 1])
        values *= 10.0 ** rng.choice([0, 0, -200, 200], size=rng.choice([1, shape[1]]))
        values[rng.integers(shape[0])] = rng.choice([0, 1, 9999, -9999, 1e300])
        present = np.ones((shape[0], 2), dtype=bool)
        present[1:, 0] = rng.random(shape[0] - 1) < rng.choice([0.5, 1])
        kinds = [rng.choice(["real", "counts", "pixels"]), "real"]
        views = Views.of([values, np.ones((shape[0], 1))], kinds=kinds, present=present)
        preparation = Preparation()
        prepared = dense(preparation.fit_transform(views)[0])
        assert np.isfinite(prepared).all()
        assert not prepared[~present[:, 0]].any()
        assert np.array_equal(dense(preparation.transform(views)[0]), prepared)
