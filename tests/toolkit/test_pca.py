import numpy as np
import pytest
from scipy import linalg, sparse

from mvbench import Views
from mvbench.toolkit.cca import fit_generalised_cca
from mvbench.toolkit.pca import compute_pca, fit_pca, reduce_views

SHAPES = {"narrow": (500, 30), "short": (40, 900), "iterated": (600, 450), "wide": (450, 700)}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_low_rank_matrix(shape, rng):
    signal = rng.normal(size=(shape[0], 4)) * [8, 6, 4, 3] @ rng.normal(size=(4, shape[1]))
    return signal + rng.normal(size=shape)


@pytest.mark.parametrize("to_format", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("shape", SHAPES)
def test_axes_match_the_svd_of_the_centred_matrix(shape, offset, to_format, rng):
    matrix = (make_low_rank_matrix(SHAPES[shape], rng) + offset).astype(np.float32)
    centred = matrix - matrix.mean(axis=0, dtype=float)
    _, singular_values, axes = np.linalg.svd(centred, full_matrices=False)
    projection = fit_pca(to_format(matrix), 4, rng)
    assert np.abs(axes[:4] @ projection.axes) == pytest.approx(np.eye(4), abs=2e-3)
    scores = projection(to_format(matrix))
    assert scores.dtype == np.float32
    assert np.linalg.norm(scores, axis=0) == pytest.approx(singular_values[:4], rel=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (3, 2), (30, 500), (450, 450)])
def test_a_constant_view_has_zero_scores(shape, rng):
    scores = compute_pca(np.full(shape, 2, dtype=np.float32), 5, rng)
    assert scores.shape == (shape[0], min(5, *shape))
    assert scores == pytest.approx(0, abs=1e-4)


def test_integer_input_gives_untruncated_scores(rng):
    scores = compute_pca(np.array([[0, 0], [3, 4]]), 1, rng)
    assert np.abs(scores) == pytest.approx(2.5)


def test_absent_rows_are_excluded_from_the_fit_and_have_zero_scores(rng):
    matrix = make_low_rank_matrix((60, 5), rng) + 50
    incomplete = np.vstack([matrix, np.full((20, 5), np.nan)])
    reduced = reduce_views(Views.of([incomplete, np.ones((80, 1))]), 2, rng)[0]
    assert np.abs(reduced[:60]) == pytest.approx(np.abs(compute_pca(matrix, 2, rng)))
    assert not reduced[60:].any()


@pytest.mark.parametrize("ridge", [0, 1])
def test_generalised_cca_spans_the_top_of_the_summed_ridge_projections(ridge, rng):
    shared = rng.normal(size=(80, 2))
    views = [shared @ rng.normal(size=(2, w)) + rng.normal(size=(80, w)) for w in (4, 6, 9)]
    total = 0
    for view in (view - view.mean(axis=0) for view in views):
        penalty = ridge * np.mean(linalg.svdvals(view) ** 2) * np.eye(view.shape[1])
        total += view @ np.linalg.solve(view.T @ view + penalty, view.T)
    values, vectors = (array[..., :-3:-1] for array in np.linalg.eigh(total))
    scores = [compute_pca(view, 9, rng) for view in views]
    variates, explained = fit_generalised_cca(scores, 2, rng, ridge)
    assert np.abs(vectors.T @ variates) == pytest.approx(np.eye(2), abs=1e-8)
    assert explained == pytest.approx(values / 3)
