"""Mutual information between soft codes, each of which is a distribution over its coordinates."""

from torch import Tensor

EPSILON = 1e-12


def compute_mutual_info_losses(first: Tensor, second: Tensor, entropy_weight: float) -> Tensor:
    """Return −I(first; second) − `entropy_weight` × the sum of both marginal entropies.

    Parameters
    ----------
    first, second : Tensor of shape (..., n_samples, width)
        The soft codes, whose joint distribution is symmetrised. Rows of zeros are ignored.
    entropy_weight : float
        The extra weight of the marginal entropies.

    Returns
    -------
    Tensor of shape (...)
        The loss of each pair of matrices.
    """
    joint = first.mT @ second
    joint = (joint + joint.mT) / (2 * joint.sum(dim=(-2, -1), keepdim=True).clamp_min(1)) + EPSILON
    marginal = joint.sum(dim=-1)
    marginal_term = 2 * (1 + entropy_weight) * (marginal * marginal.log()).sum(dim=-1)
    return marginal_term - (joint * joint.log()).sum(dim=(-2, -1))
