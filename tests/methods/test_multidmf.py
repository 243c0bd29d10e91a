"""Tests of MultiDMF."""

import numpy as np
import pytest
from scipy import optimize

from mvbench import InputError
from mvbench_baselines.multidmf.method import compute_svd_init, update_semi_nmf

from ..support.methods import SEPARABLE, assert_objective_is_non_increasing, make_estimator


def test_semi_nmf_steps_reach_the_non_negative_least_squares_code(rng):
    target, basis = rng.normal(size=(5, 8)), rng.normal(size=(3, 8))
    code = np.ones((5, 3))
    for _ in range(2000):
        code = update_semi_nmf(code, target @ basis.T, basis @ basis.T)
    assert code == pytest.approx(np.array([optimize.nnls(basis.T, t)[0] for t in target]), abs=1e-3)


def test_semi_nmf_init_matches_svd_residual(rng):
    target = rng.random((40, 12))
    code = compute_svd_init(target, 4, rng)
    residual = np.linalg.lstsq(code.astype(float), target)[1].sum()
    assert code.min() > 0
    assert residual == pytest.approx(np.square(np.linalg.svd(target)[1][4:]).sum(), rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_objective_is_non_increasing(seed):
    assert_objective_is_non_increasing("multidmf", seed, gamma=2.0)


def test_gamma_of_one_is_rejected():
    with pytest.raises(InputError, match="'gamma' must not be 1"):
        make_estimator("multidmf", 3, gamma=1.0).fit([SEPARABLE])
