"""Tests of t-SVD-MSC."""

import numpy as np
import pytest

from mvbench_baselines.tsvd_msc import method as tsvd_msc

from ..support.methods import (
    VIEWS,
    assert_enforces_max_kernel_samples,
    compute_accuracy,
    scale_to_unit_norm,
)


def solve_reference_tsvd(views, weight, rounds):
    """Return the Z_v by textbook ADMM. Each view has shape (n_features, n_samples)."""
    n, rho = views[0].shape[1], 1e-4
    g, w = np.zeros((2, len(views), n, n))
    e, y = ([np.zeros_like(x) for x in views] for _ in range(2))
    for _ in range(rounds):
        z = np.array(
            [
                np.linalg.solve(
                    rho * np.eye(n) + rho * x.T @ x,
                    x.T @ y[v] + rho * x.T @ (x - e[v]) - w[v] + rho * g[v],
                )
                for v, x in enumerate(views)
            ]
        )
        stacked = np.vstack([x - x @ z[v] + y[v] / rho for v, x in enumerate(views)])
        stacked *= np.maximum(1 - weight / rho / np.linalg.norm(stacked, axis=0), 0)
        e = np.split(stacked, np.cumsum([len(x) for x in views])[:-1])
        y = [y[v] + rho * (x - x @ z[v] - e[v]) for v, x in enumerate(views)]
        slices = np.fft.fft(z + w / rho, axis=1).transpose(1, 2, 0)
        left, values, right = np.linalg.svd(slices, full_matrices=False)
        shrunk = (left * np.maximum(values - 1 / rho, 0)[:, None]) @ right
        g = np.fft.ifft(shrunk.transpose(2, 0, 1), axis=1).real
        w += rho * (z - g)
        rho *= 2
    return z


@pytest.mark.parametrize(("n_samples", "weight"), [(40, 0.2), (37, 0.01)])
def test_matches_reference_admm(n_samples, weight):
    points = [scale_to_unit_norm(view[:n_samples]) for view in VIEWS]
    spectra, _ = tsvd_msc.compute_self_representations(
        [p.astype(np.float32) for p in points], weight
    )
    expected = solve_reference_tsvd([p.T for p in points], weight, rounds=40)
    assert abs(expected).max() > 0.02
    for v, z in enumerate(expected):
        assert tsvd_msc.from_spectrum(spectra[:, v]) == pytest.approx(z, abs=2e-4)


def test_is_invariant_to_zero_padding():
    padded = [np.pad(view, [(0, 0), (0, 200)]) for view in VIEWS]
    narrow, wide = (
        tsvd_msc.TSVDMSC(3, preset="paper", random_state=0).fit(views).embedding_
        for views in (VIEWS, padded)
    )
    assert narrow @ narrow.T == pytest.approx(wide @ wide.T, abs=1e-2)


def test_offset_separates_antipodal_clusters():
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], size=120)
    views = [2 * signs[:, None] + rng.normal(size=(120, width)) for width in (8, 12)]
    offset_acc, centred_acc = (
        compute_accuracy(signs + 1, model.fit_predict(views))
        for model in (tsvd_msc.TSVDMSC(2, random_state=0, **s) for s in ({}, {"offset": 0.0}))
    )
    assert offset_acc > 0.9 > 0.75 > centred_acc


def test_too_many_samples_raises_input_error():
    assert_enforces_max_kernel_samples("tsvd-msc")
