"""Tests of NEMO."""

import numpy as np
import pytest

from mvbench import Views
from mvbench_baselines.nemo.method import NEMO

from ..support.methods import (
    VIEWS,
    assert_enforces_max_kernel_samples,
    compute_snftool_affinity,
    select_top_k,
)


@pytest.mark.parametrize("n_missing", [0, 20])
def test_averages_over_the_views_that_a_pair_shares(n_missing, rng):
    present = np.ones((70, 3), dtype=bool)
    present[:n_missing, 0] = present[n_missing : 2 * n_missing, 1:] = False
    counts = rng.poisson(np.exp(VIEWS[2] + 3)).astype(float)
    similarities = np.full((3, 70, 70), np.nan)
    for v, view in enumerate([*VIEWS[:2], np.log(1 + counts)]):
        mask, k = present[:, v], round(present[:, v].sum() / 6)
        relative = select_top_k(compute_snftool_affinity(view[mask], k), k)
        similarities[v][np.ix_(mask, mask)] = relative + relative.T
    expected = np.ma.masked_invalid(similarities).mean(axis=0)
    expected = expected.filled(expected[~np.eye(70, dtype=bool)].mean())
    views = Views.of([*VIEWS[:2], counts], kinds=["real", "real", "counts"], present=present)
    assert NEMO(preset="paper").build_network(views) == pytest.approx(expected, abs=1e-5)


def test_too_many_samples_raises_input_error():
    assert_enforces_max_kernel_samples("nemo")
