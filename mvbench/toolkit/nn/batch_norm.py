"""MLPs with batch normalisation, for tensors of shape (n_views, n_samples, width)."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn

from mvbench.toolkit.nn.inputs import apply_dropout, concatenate_views
from mvbench.toolkit.nn.layers import ViewLinear, Width


class ViewBatchNorm(nn.BatchNorm1d):
    """Batch normalisation with per-view statistics and weights, of n_views × width features."""

    def forward(self, values: Tensor) -> Tensor:
        normalised: Tensor = super().forward(concatenate_views(values))
        return normalised.view(values.shape[1], len(values), -1).transpose(0, 1)


class SharedBatchNorm(nn.InstanceNorm1d):
    """Batch normalisation of `width` features, with per-view statistics and shared weights."""

    def __init__(self, width: int) -> None:
        super().__init__(width, affine=True, track_running_stats=True)

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values.mT).mT


class Dropout(nn.Module):
    """A module that calls `apply_dropout` with `rate` in training mode."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        return apply_dropout(values, self.rate) if self.training else values


def build_batch_norm_mlp(
    n_views: int, widths: Sequence[Width], *, dropout: float = 0, rectify_output: bool = False
) -> nn.Sequential:
    """Return an MLP for each view, with batch normalisation and a ReLU after each hidden layer.

    Parameters
    ----------
    n_views : int
        The number of views.
    widths : sequence of Width
        The widths of the input, the hidden layers and the output.
    dropout : float
        The dropout rate between hidden layers.
    rectify_output : bool
        Whether the last layer also has batch normalisation and a ReLU.

    Returns
    -------
    nn.Sequential
        The network, for tensors of shape (n_views, n_samples, width).
    """
    layers: list[nn.Module] = []
    for depth, (inputs, outputs) in enumerate(pairwise(widths)):
        if dropout and 0 < depth < len(widths) - 2:
            layers.append(Dropout(dropout))
        linear = ViewLinear(n_views, inputs, outputs)
        layers += [linear, ViewBatchNorm(linear.bias.numel()), nn.ReLU()]
    return nn.Sequential(*(layers if rectify_output else layers[:-2]))


def build_shared_mlp(widths: Sequence[int]) -> nn.Sequential:
    """Return an MLP of `widths` with batch normalisation, whose weights all views share."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), SharedBatchNorm(outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-2])


@contextmanager
def use_eval_mode(model: nn.Module) -> Iterator[None]:
    """Put `model` in evaluation mode without gradients, and in training mode on exit."""
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train()
