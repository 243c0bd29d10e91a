"""The linear initialisation of `toolkit.linear_start`, for a `ViewBatch`."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mvbench.toolkit.linear_start import fit_linear_maps, get_code_width, get_init_sample_size
from mvbench.toolkit.nn.inputs import ViewBatch
from mvbench.toolkit.nn.training import to_array


class LinearInit(NamedTuple):
    """The result of `compute_linear_init`.

    Attributes
    ----------
    maps : Tensor of shape (n_views, input width, code width)
        The product `batch.values @ maps` gives the codes of all views in a common space.
    neighbours : Tensor of shape (n_samples, 1 + n_neighbours)
        The row index of each sample, followed by those of its neighbours, nearest first.
    """

    maps: Tensor
    neighbours: Tensor


def compute_linear_init(
    batch: ViewBatch, n_clusters: int, width: int, rng: np.random.Generator
) -> LinearInit:
    """Return the result of `fit_linear_maps` for `batch`, as tensors on the same device.

    `n_clusters`, the code `width` and `rng` are passed to that function.
    """
    scores = [view[:, :w] for view, w in zip(to_array(batch.values), batch.widths, strict=True)]
    maps, neighbours = fit_linear_maps(scores, n_clusters, width, rng)
    padded = pad_sequence(list(map(torch.from_numpy, maps)), batch_first=True)
    device = batch.values.device
    return LinearInit(padded.to(device), torch.from_numpy(neighbours).to(device))


def compute_linear_codes(batch: ViewBatch, n_clusters: int, rng: np.random.Generator) -> Tensor:
    """Return the linear codes of `batch` averaged over views, for an initial partition.

    The result has shape (n_samples, `get_code_width(n_clusters)`).
    """
    sample = batch.sample_rows(get_init_sample_size(n_clusters))
    maps = compute_linear_init(sample, n_clusters, get_code_width(n_clusters), rng).maps
    return batch.average_views(batch.values @ maps)
