"""GCFAgg: contrastive learning in which attention between samples down-weights negatives."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from mvbench import Positive, Range, Share, Weight
from mvbench.toolkit.nn.batch_norm import Dropout
from mvbench.toolkit.nn.contrast import compute_contrastive_losses, compute_similarities
from mvbench.toolkit.nn.inputs import ViewBatch, concatenate_views
from mvbench_baselines.shared import deep, fused_contrast


class GCFAgg(fused_contrast.FusedContrastBaseline):
    """Minimises Σ_v [MSE(x^v, x̂^v) + contrast(h^v, g)], with negatives scaled by 1 − S.

    h^v is a shared linear projection of view v's code. A transformer layer takes the concatenated
    codes of a batch as one sequence, and returns g and the attention S between samples.

    Yan, Zhang, Lv, Tang, Yue, Liao and Lin, "GCFAgg: Global and Cross-View Feature Aggregation
    for Multi-View Clustering", CVPR 2023.

    Parameters
    ----------
    fusion_dropout : float
        The dropout rate in the transformer layer.
    stored_order : bool
        Whether the final embedding is computed on batches of consecutive rows, as in the released
        code, instead of random batches.
    """

    fusion_dropout: Share = 0.1
    stored_order: bool = False
    learning_rate: Positive = 0.0068
    reconstruction: Weight = 0.322

    presets: ClassVar[deep.Presets] = {
        "paper": {
            **deep.WIDE_AUTOENCODERS,
            "drop_last": True,
            "bounded": False,
            "code_width": 512,
            "feature_width": 128,
            "fusion_hidden": 256,
            "temperature": 0.5,
            "reconstruction": 1.0,
            "learning_rate": 3e-4,
            "pretrain_epochs": 200,
            "epochs": 100,
            "stored_order": True,
        }
    }
    search_space: ClassVar[deep.SearchSpace] = {
        "temperature": [0.3, 0.5, 0.7, 1.0],
        "reconstruction": Range(0.3, 10.0, log=True),
        "learning_rate": deep.LEARNING_RATES,
    }

    def build_fusion(self, data: ViewBatch) -> fused_contrast.FusionHead:
        n_views, n_samples, _ = data.values.shape
        order = torch.arange(n_samples) if self.stored_order else torch.randperm(n_samples)
        return AttentionFusion(self, n_views, order)


class AttentionFusion(fused_contrast.FusionHead):
    """A transformer layer over the samples of a batch, so each output depends on its batch.

    `fuse_codes` forms its batches from consecutive indices of `order`.
    """

    order: Tensor

    def __init__(self, settings: GCFAgg, n_views: int, order: Tensor) -> None:
        super().__init__()
        width, hidden = n_views * settings.code_width, settings.fusion_hidden
        self.temperature, self.batch_size = settings.temperature, settings.batch_size
        self.register_buffer("order", order)
        self.head = nn.Linear(settings.code_width, settings.feature_width)
        projections = [nn.Linear(width, width) for _ in range(4)]
        self.query, self.key, self.value, self.out_projection = projections
        for layer in projections:
            nn.init.zeros_(layer.bias)
        for layer in projections[:3]:
            # The Xavier bound of the three stacked as one matrix, as in `nn.MultiheadAttention`.
            nn.init.xavier_uniform_(layer.weight, gain=math.sqrt(0.5))
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = Dropout(settings.fusion_dropout)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, hidden), nn.ReLU(), self.dropout, nn.Linear(hidden, width)
        )
        self.output = nn.Linear(width, settings.feature_width)

    def apply_attention(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the fused features g and the attention S for one batch of concatenated `codes`."""
        inputs = self.first_norm(codes)
        affinity = self.query(inputs) @ self.key(inputs).T / math.sqrt(codes.shape[1])
        attention = self.dropout(affinity.softmax(dim=1))
        context = self.out_projection(attention @ self.value(inputs))
        hidden = self.first_norm(codes + self.dropout(context))
        hidden = self.second_norm(hidden + self.dropout(self.feed_forward(hidden)))
        return normalize(self.output(hidden), dim=-1), attention

    def forward(self, codes: Tensor) -> Tensor:
        fused, attention = self.apply_attention(concatenate_views(codes))
        return compute_structured_contrast(self.head(codes), fused, attention, self.temperature)

    def fuse_codes(self, codes: Tensor) -> Tensor:
        batches = concatenate_views(codes)[self.order].split(self.batch_size)  # type: ignore[no-untyped-call]
        fused = torch.cat([self.apply_attention(batch)[0] for batch in batches])
        return fused[self.order.argsort()]


def compute_structured_contrast(
    features: Tensor, fused: Tensor, attention: Tensor, temperature: float
) -> Tensor:
    """Return Σ_v NT-Xent(h^v, g), with the logit of two samples scaled by 1 − `attention`."""
    scales = (1 - attention).fill_diagonal_(1)[:, None]
    logits = (
        scales * compute_similarities(torch.stack([view, fused]), temperature) for view in features
    )
    return torch.stack(list(map(compute_contrastive_losses, logits))).sum() / 2
