"""Operations on label tensors: Hungarian matching of cluster ids, and cluster means."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor


def match_clusters(labels: Tensor, reference: Tensor, n_clusters: int) -> Tensor:
    """Return the mapping of cluster ids that maximises the agreement of `labels` with `reference`.

    Both have shape (n_samples,). The result has shape (`n_clusters`,).
    """
    counts = torch.bincount(labels * n_clusters + reference, minlength=n_clusters**2)
    _, mapping = linear_sum_assignment(counts.view(n_clusters, -1).cpu().numpy(), maximize=True)
    return torch.as_tensor(mapping, device=labels.device)


def align_labels(labels: Tensor, reference: Tensor, n_clusters: int) -> Tensor:
    """Return `labels` with cluster ids renumbered to match `reference`; see `match_clusters`."""
    return match_clusters(labels, reference, n_clusters)[labels]


def compute_cluster_means(codes: Tensor, labels: Tensor, n_clusters: int) -> Tensor:
    """Return the mean of `codes` for each value of `labels`, or zeros for an empty cluster.

    `codes` has shape (..., n_samples, width), and the result (..., `n_clusters`, width).
    """
    # A matrix product is deterministic, whereas a scatter-add on a GPU is not.
    one_hot = (torch.arange(n_clusters, device=labels.device)[:, None] == labels).to(codes.dtype)
    return one_hot @ codes / one_hot.sum(dim=1, keepdim=True).clamp_min(1)
