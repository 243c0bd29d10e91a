"""The Gaussian head of a variational encoder."""

from typing import NamedTuple, Self

import torch
from torch import Tensor


class Gaussian(NamedTuple):
    """A Gaussian with diagonal covariance.

    Attributes
    ----------
    mean, log_variance : Tensor of shape (..., width)
        The parameters of each coordinate.
    """

    mean: Tensor
    log_variance: Tensor

    @classmethod
    def from_outputs(cls, outputs: Tensor) -> Self:
        """Split the last axis of `outputs` into the means and then the log-variances."""
        return cls(*outputs.chunk(2, dim=-1))

    def sample(self) -> Tensor:
        """Draw one reparameterised sample with torch's global generator."""
        noise = torch.randn(self.mean.shape, dtype=self.mean.dtype, device=self.mean.device)
        return torch.addcmul(self.mean, (0.5 * self.log_variance).exp(), noise)

    def compute_kl(self) -> Tensor:
        """Return the KL divergence of each coordinate from the standard normal distribution."""
        variance_term = self.log_variance.exp() - self.log_variance - 1
        return 0.5 * torch.addcmul(variance_term, self.mean, self.mean)
