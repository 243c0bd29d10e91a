"""Contrastive losses between sets of paired vectors, and a penalty on unequal cluster sizes."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

_MASKED_LOGIT = -1e9


def compute_similarities(sets: Tensor, temperature: float) -> Tensor:
    """Return the cosine similarities of all pairs of items, divided by `temperature`.

    Parameters
    ----------
    sets : Tensor of shape (n_sets, n_items, width)
        The vectors.
    temperature : float
        The temperature τ.

    Returns
    -------
    Tensor of shape (n_sets, n_items, n_sets, n_items)
        Element `[m, j, n, k]` is cos(`sets[m, j]`, `sets[n, k]`) / τ.
    """
    normalised = normalize(sets, dim=-1, eps=1e-8).flatten(0, 1)
    return (normalised @ (normalised / temperature).T).view(*sets.shape[:2], *sets.shape[:2])


def compute_contrastive_losses(similarity: Tensor) -> Tensor:
    """Return the contrastive loss of each ordered pair of sets.

    The usual symmetric loss of two sets is the mean of elements `[m, n]` and `[n, m]`, so its sum
    over all pairs is half the sum of the result.

    Parameters
    ----------
    similarity : Tensor of shape (n_sets, n_items, n_sets, n_items)
        The result of `compute_similarities`.

    Returns
    -------
    Tensor of shape (n_sets, n_sets)
        Element `[m, n]` is the mean loss over the items of set m. The positive is the item of set n
        with the same index, and the negatives are all other items of both. The diagonal is zero.
    """
    n_sets, n_items = similarity.shape[:2]
    self_mask = torch.eye(n_sets * n_items, dtype=torch.bool, device=similarity.device)
    by_set = similarity.masked_fill(self_mask.view_as(similarity), _MASKED_LOGIT).logsumexp(dim=3)
    intra_set = by_set.diagonal(dim1=0, dim2=2).T[..., None]
    positives = similarity.diagonal(dim1=1, dim2=3).mean(dim=2)
    losses = torch.logaddexp(by_set, intra_set).mean(dim=1) - positives
    return losses.masked_fill(torch.eye(n_sets, dtype=torch.bool, device=losses.device), 0)


def compute_imbalance(assignments: Tensor) -> Tensor:
    """Return log K + Σ p log p, where p is the cluster proportions of `assignments`.

    `assignments` has shape (..., n_samples, K), and rows of zeros are ignored. The result has shape
    (...), and is zero for equal proportions.
    """
    totals = assignments.sum(dim=-2) + 1e-8
    proportions = totals / totals.sum(dim=-1, keepdim=True)
    return (proportions * (proportions * proportions.shape[-1]).log()).sum(dim=-1)
