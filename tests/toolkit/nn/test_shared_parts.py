"""Tests of the building blocks of the deep baselines against reference implementations."""

from itertools import permutations, product

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from mvbench.toolkit.nn.autoencoders import Autoencoders, ViewMSELoss
from mvbench.toolkit.nn.discrepancy import compute_squared_mmd
from mvbench.toolkit.nn.layers import ViewLinear
from mvbench.toolkit.nn.partitions import align_labels, compute_cluster_means
from mvbench.toolkit.nn.sample_embedding import SampleEmbedding, compute_pca_init


@pytest.fixture(autouse=True)
def _torch_seed():
    torch.manual_seed(0)


def test_view_mse_excludes_padding_and_absent_rows():
    outputs, targets = torch.randn(2, 2, 5, 3)
    squares = (outputs - targets) ** 2
    loss = ViewMSELoss([3, 1])
    assert_close(loss(outputs, targets), squares[0].mean() + squares[1, :, 0].mean())
    present = torch.tensor([[1.0, 1, 0, 0, 1], [0, 0, 0, 0, 0]])[..., None]
    assert_close(loss(outputs, targets, present), squares[0, [0, 1, 4]].mean())


def test_sigmoid_options_bound_codes_and_outputs():
    values = 50 * torch.randn(2, 30, 4)
    for sigmoid_codes in (False, True):
        networks = Autoencoders([4, 2], [8], 3, sigmoid_codes=sigmoid_codes, sigmoid_outputs=True)
        codes = networks.encoder(values)
        assert bool(((codes >= 0) & (codes <= 1)).all()) == sigmoid_codes
        assert networks.decoder(codes).min() >= 0


@pytest.mark.parametrize("kernels", [1, 3, 4])
def test_mmd_value_and_gradient_match_reference(kernels):
    sets = (torch.randn(3, 4, 2).double() + torch.arange(3)[:, None, None]).requires_grad_()
    pooled = sets.detach().flatten(0, 1)
    base_bandwidth = np.mean([float((a - b).square().sum()) for a, b in permutations(pooled, 2)])
    bandwidths = [base_bandwidth * 2.0 ** (t - kernels // 2) for t in range(kernels)]

    def average_kernel(first, second):
        distances = torch.stack([(a - b).square().sum() for a, b in product(first, second)])
        return sum((-distances / bandwidth).exp().mean() for bandwidth in bandwidths)

    expected = torch.stack(
        [
            average_kernel(a, a) + average_kernel(b, b) - 2 * average_kernel(a, b)
            for a in sets
            for b in sets
        ]
    )
    actual = compute_squared_mmd(sets, kernels)
    assert_close(actual, expected.view(3, 3))
    assert_close(*(torch.autograd.grad(value.sum(), sets)[0] for value in (actual, expected)))
    assert_close(compute_squared_mmd(torch.stack([sets, 7 * sets]), kernels)[1], actual)


def test_mmd_of_constant_sets_is_zero():
    assert not compute_squared_mmd(torch.ones(2, 5, 3), 4).any()


def test_align_labels_finds_the_optimal_permutation():
    for _ in range(10):
        labels, reference = torch.randint(4, (2, 30))
        relabellings = [torch.tensor(mapping)[labels] for mapping in permutations(range(4))]
        actual = align_labels(labels, reference, 4)
        assert any(torch.equal(actual, other) for other in relabellings)
        assert (actual == reference).sum() == max((n == reference).sum() for n in relabellings)


def test_cluster_means_with_an_empty_cluster():
    codes = torch.tensor([[[1.0], [3.0], [8.0]], [[0.0], [1.0], [2.0]]])
    means = compute_cluster_means(codes, torch.tensor([0, 0, 2]), 3)
    assert means[..., 0].tolist() == [[2, 0, 8], [0.5, 0, 2]]


def test_optimise_rows_converges_to_least_squares_on_selected_rows():
    generators, targets = ViewLinear(2, 2, 5), torch.randn(2, 1500, 5)
    embedding = SampleEmbedding(torch.zeros(1500, 2), generators, [5, 5], learning_rate=0.3)
    design = torch.cat(list(generators.weight.detach()), dim=1)
    expected = torch.cat(list(targets - generators.bias.detach()), dim=1) @ design.pinverse()

    rows = torch.tensor([7, 3])
    embedding.optimise_rows(rows, targets[:, rows], 150)
    assert embedding.values.any(dim=1).nonzero().ravel().tolist() == [3, 7]
    embedding.optimise_all_rows(targets, 150)
    assert_close(embedding.values, expected, atol=0.01, rtol=0)
    assert all(parameter.grad is None for parameter in embedding.parameters())


def test_pca_init_preserves_pairwise_distance_ratios():
    views = torch.randn(2, 40, 3)
    init = compute_pca_init(views, 8, np.random.default_rng(0))
    ratios = torch.pdist(init) / torch.pdist(torch.cat(list(views), dim=1))
    assert init.shape == (40, 8)
    assert ratios.std() < 1e-4
    assert init.square().mean() == pytest.approx(1, abs=1e-4)
