"""Tests of CUMRL."""

import numpy as np
import pytest
import torch

from mvbench_baselines.cumrl.method import shrink_singular_values, solve_robust_pca

from ..support.methods import assert_clusters_unsampled_rows

pytestmark = pytest.mark.usefixtures("torch_seed")


@pytest.mark.parametrize("shape", [(1, 9, 4), (2, 9, 4), (3, 4, 9), (4, 9, 4), (5, 9, 4)])
def test_shrinkage_matches_svd_of_fourier_slices(shape):
    tensor = torch.randn(shape).double()
    left, values, right = np.linalg.svd(np.fft.fft(tensor.numpy(), axis=0), full_matrices=False)
    threshold = float(np.median(values))
    expected = np.fft.ifft(left * np.maximum(values - threshold, 0)[:, None] @ right, axis=0)
    np.testing.assert_allclose(shrink_singular_values(tensor, threshold), expected.real, atol=1e-9)


def test_denoising_recovers_a_low_rank_tensor_from_gross_errors():
    clean = torch.randn(80, 2).sign() @ torch.randn(3, 2, 40).sign()
    noisy = clean + 20 * torch.randn_like(clean) * (torch.rand_like(clean) < 0.05)
    assert torch.dist(solve_robust_pca(noisy, 1.0, 0.1, 1e-5), clean) < 1e-3 * clean.norm()


def test_unsampled_rows_are_clustered():
    assert_clusters_unsampled_rows("cumrl")
