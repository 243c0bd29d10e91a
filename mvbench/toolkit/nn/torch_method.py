"""`TorchMethod`, the base class of methods that are written in plain PyTorch."""

from typing import Any

import torch

from mvbench.data.matrix import Array, dense
from mvbench.data.views import Views
from mvbench.toolkit.method import Method
from mvbench.toolkit.nn.training import Trainer


class TorchMethod(Method):
    """A `Method` whose `cluster` receives a dense float32 tensor for each view, on `self.device`.

    Torch's generators are seeded for the fit, and restored after it. `cluster` may return a tensor,
    and may set `embedding_` to one. The settings are those of `Method`.

        class RandomHead(TorchMethod):
            def cluster(self, views):
                head = torch.nn.Linear(views[0].shape[1], self.n_clusters).to(self.device)
                return head(views[0]).argmax(dim=1)

    Attributes
    ----------
    present : Tensor of shape (n_samples, n_views)
        Whether each sample has each view. It is set before `cluster` is called.
    """

    def cluster(self, views: list[torch.Tensor]) -> Any:  # type: ignore[override]
        """Return the cluster label of each sample of the prepared `views`, as a tensor or array."""
        raise NotImplementedError(f"{type(self).__name__} must define `cluster(self, views)`.")

    def _compute_labels(self, views: Views) -> Array:
        with Trainer(self, views.n_samples) as trainer:
            self.present = torch.tensor(views.present, device=trainer.device)
            labels = self.cluster([torch.tensor(dense(m), device=trainer.device) for m in views])
        if hasattr(self, "embedding_"):
            self.embedding_: Array = _to_numpy(self.embedding_)
        return _to_numpy(labels)


def _to_numpy(values: Any) -> Array:
    return torch.as_tensor(values).detach().cpu().numpy()
