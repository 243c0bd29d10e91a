"""Tests of the VDMN-style reconstruction."""

from itertools import combinations

import numpy as np
import pytest
import torch
from torch.nn.functional import mse_loss
from torch.testing import assert_close

from mvbench_baselines.vdmn.method import ModularNetwork, compute_consistency_loss

pytestmark = pytest.mark.usefixtures("torch_seed")


def test_routing_matches_reference():
    network, values = ModularNetwork(2, 3, 4), torch.randn(2, 5, 3)

    def apply_mlp(stacked, index, row):
        inner, outer = stacked.layers
        hidden = (row @ inner.weight[index] + inner.bias[index, 0]).relu()
        return hidden @ outer.weight[index] + outer.bias[index, 0]

    for v, i in np.ndindex(2, 5):
        row = values[v, i]
        *inner_routes, output_route = apply_mlp(network.routers, v, row).view(5, 4).softmax(dim=1)
        first = torch.stack([apply_mlp(network.first_layer, j, row) for j in range(4)])
        second = torch.stack(
            [apply_mlp(network.second_layer, j, inner_routes[j] @ first) for j in range(4)]
        )
        assert_close(network(values)[v, i], row + output_route @ second)


def test_consistency_loss_is_pairwise_mse():
    codes = torch.randn(4, 5, 3)
    assert_close(
        compute_consistency_loss(codes), sum(mse_loss(*pair) for pair in combinations(codes, 2)) / 3
    )
    assert compute_consistency_loss(codes[:1]) == 0
