"""Tests of the CMIB-style reconstruction."""

import pytest
import torch
from torch.nn.functional import mse_loss
from torch.testing import assert_close

from mvbench.toolkit.nn.inputs import ViewBatch
from mvbench_baselines.cmib.method import Bottleneck

pytestmark = pytest.mark.usefixtures("torch_seed")


def test_loss_detaches_targets():
    bottleneck = Bottleneck(ViewBatch(torch.zeros(2, 5, 6), None, (6, 6)), [8], 4, 3)
    samples, shared, specific = (
        torch.randn(shape, requires_grad=True) for shape in [(1, 5, 4), (5, 4), (2, 5, 3)]
    )
    error = bottleneck.compute_loss(samples, shared, specific)
    predicted = bottleneck.to_specific(samples.repeat(2, 1, 1))
    shared_loss = (bottleneck.to_shared(samples)[0] - shared).square().mean()
    assert_close(error, shared_loss + sum(map(mse_loss, predicted, specific, strict=True)) / 2)
    error.backward()
    assert (samples.grad.all(), shared.grad, specific.grad) == (True, None, None)
