"""Initialisation of the autoencoder as a linear map, so that the experts learn only a residual."""

import numpy as np
import torch
from torch import Tensor

from mvbench.toolkit.linear_start import fit_ridge
from mvbench.toolkit.nn.inputs import ViewBatch
from mvbench.toolkit.nn.training import to_array
from mvbench_melmoe.network import WIDTH, Autoencoder, Experts

_RELU_OFFSET = 2.0
_ROUTED_EXPERT_SCALE = 0.1
_RIDGE = 0.3


@torch.no_grad()
def init_linear_weights(network: Autoencoder, batch: ViewBatch, maps: Tensor) -> None:
    """Set the adapters of `network` to `maps` and their ridge inverses, fitted on `batch`.

    Each layer of experts is set close to the identity.
    """
    # A rotation spreads the leading components over all coordinates, which keeps each one small.
    rotation = torch.linalg.qr(torch.randn(WIDTH, WIDTH)).Q
    maps = maps @ rotation.to(maps.device)
    pairs = zip(to_array(batch.values @ maps), to_array(batch.values), strict=True)
    inverses = np.stack([fit_ridge(codes, view, _RIDGE) for codes, view in pairs])
    for adapter, weight in ((network.adapter_in, maps), (network.adapter_out, inverses)):
        adapter.weight.copy_(torch.as_tensor(weight))
        adapter.bias.zero_()
    for layer in network.modules():
        if isinstance(layer, Experts):
            _init_identity(layer)


def _init_identity(layer: Experts) -> None:
    """Set the shared expert to relu(x + c) − c for c = `_RELU_OFFSET`. That is x for x ≥ −c."""
    layer.outer.mul_(_ROUTED_EXPERT_SCALE)
    layer.outer_bias.zero_()
    layer.inner[:, :WIDTH] = layer.outer[:WIDTH] = torch.eye(WIDTH, device=layer.inner.device)
    layer.inner_bias[:WIDTH], layer.outer_bias[0] = _RELU_OFFSET, -_RELU_OFFSET
