"""Self-training as in deep embedded clustering: soft assignments fitted to a sharpened target."""

import torch
from torch import Tensor


def compute_soft_assignments(codes: Tensor, centres: Tensor) -> Tensor:
    """Return the Student-t assignments q ∝ 1 / (1 + squared distance).

    Parameters
    ----------
    codes : Tensor of shape (..., n_samples, width)
        The rows to assign.
    centres : Tensor of shape (..., n_centres, width)
        The cluster centres.

    Returns
    -------
    Tensor of shape (..., n_samples, n_centres)
        The assignments. Each row sums to 1.
    """
    sq_norms = codes.square().sum(dim=-1, keepdim=True) + centres.square().sum(dim=-1).unsqueeze(-2)
    kernel = (torch.sub(sq_norms, codes @ centres.mT, alpha=2).clamp_min(0) + 1).reciprocal()
    return kernel / kernel.sum(dim=-1, keepdim=True)


def sharpen_assignments(assignments: Tensor, *, by_frequency: bool = True) -> Tensor:
    """Return the target distribution p ∝ q² for the soft `assignments` q, without gradients.

    With `by_frequency`, q² is divided by each cluster's total, so that large clusters do not absorb
    the others.
    """
    weights = assignments.detach().square()
    if by_frequency:
        weights = weights / assignments.detach().sum(dim=-2, keepdim=True)
    return weights / weights.sum(dim=-1, keepdim=True)


def compute_kl_loss(target: Tensor, assignments: Tensor) -> Tensor:
    """Return KL(`target` ‖ `assignments`), averaged over samples and summed over leading axes."""
    terms = torch.xlogy(target, target) - target * assignments.log()
    return terms.sum() / assignments.shape[-2]


class LabelChangeStopper:
    """Convergence test that compares the labels of each call with those of the previous call.

    Parameters
    ----------
    tolerance : float
        A call returns True if less than this fraction of the labels has changed.
    """

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self._labels: Tensor | None = None

    def __call__(self, labels: Tensor) -> bool:
        previous, self._labels = self._labels, labels
        return previous is not None and float((labels != previous).float().mean()) < self.tolerance
