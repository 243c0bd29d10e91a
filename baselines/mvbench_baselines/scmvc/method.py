"""SCMVC: contrastive learning in which views that resemble the fusion have higher weights."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from mvbench import Count, Positive, Range, Weight
from mvbench.toolkit.nn.inputs import ViewBatch, concatenate_views
from mvbench_baselines.shared import deep, fused_contrast


class SCMVC(fused_contrast.FusedContrastBaseline):
    """Minimises Σ_v [MSE(x^v, x̂^v) + w_v contrast(h, r^v)], with w = softmax(−MMD²(r^v, h)).

    r^v is a shared linear projection of view v's code, and h is an MLP of the concatenated codes.

    Wu, Zheng, Ren, He, Pu, Huang, Hao and He, "Self-Weighted Contrastive Fusion for Deep
    Multi-View Clustering", IEEE Transactions on Multimedia, 2024.
    """

    feature_width: Count = 20
    temperature: Positive = 0.5
    learning_rate: Positive = 0.00154
    reconstruction: Weight = 0.9

    presets: ClassVar[deep.Presets] = {
        "paper": {
            **deep.WIDE_AUTOENCODERS,
            "drop_last": True,
            "bounded": False,
            "code_width": 64,
            "feature_width": 20,
            "fusion_hidden": 256,
            "temperature": 1.0,
            "reconstruction": 1.0,
            "learning_rate": 3e-4,
            "pretrain_epochs": 200,
            "epochs": 50,
        }
    }
    search_space: ClassVar[deep.SearchSpace] = {
        "temperature": [0.5, 0.7, 1.0],
        "reconstruction": Range(0.3, 10.0, log=True),
        "learning_rate": deep.LEARNING_RATES,
    }

    def build_fusion(self, data: ViewBatch) -> fused_contrast.FusionHead:
        return _SelfWeightedFusion(self, len(data.widths))


class _SelfWeightedFusion(fused_contrast.FusionHead):
    def __init__(self, settings: SCMVC, n_views: int) -> None:
        super().__init__()
        self.temperature = settings.temperature
        self.head = nn.Linear(settings.code_width, settings.feature_width)
        self.mlp = nn.Sequential(
            nn.Linear(n_views * settings.code_width, settings.fusion_hidden),
            nn.ReLU(),
            nn.Linear(settings.fusion_hidden, settings.feature_width),
        )

    def forward(self, codes: Tensor) -> Tensor:
        features = normalize(self.head(codes), dim=-1)
        return compute_weighted_contrast(features, self.fuse_codes(codes), self.temperature)

    def fuse_codes(self, codes: Tensor) -> Tensor:
        return normalize(self.mlp(concatenate_views(codes)), dim=-1)


def compute_weighted_contrast(features: Tensor, fused: Tensor, temperature: float) -> Tensor:
    """Return the weighted sum over views of the contrastive loss of `fused` and `features`.

    The positive of a fused row is the same sample's features. It is not in the denominator.
    """
    differences = (features.mean(dim=1) - fused.mean(dim=0)).detach()
    weights = differences.square().sum(dim=1).neg().softmax(dim=0)
    logits = fused @ features.mT / temperature
    diagonal = torch.eye(len(fused), dtype=torch.bool, device=fused.device)
    negatives = logits.masked_fill(diagonal, -torch.inf).logsumexp(dim=2)
    return weights @ (negatives - logits.diagonal(dim1=1, dim2=2)).mean(dim=1)
