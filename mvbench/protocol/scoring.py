"""Selects a dataset's metrics. Their modules are imported lazily, as stored runs need none."""

from collections.abc import Callable, Sequence
from functools import cache

from msgspec.structs import replace

from mvbench.data.dataset import Dataset
from mvbench.data.matrix import Array
from mvbench.data.variants import fix_mask
from mvbench.store.record import PROTOCOL_VERSION, Run

type Scorer = Callable[[Array], dict[str, float]]


class ScorerCache:
    """Builds each scorer once. Label-free scores read the views, and so depend on a run's mask."""

    def __init__(self) -> None:
        self._get_cached = cache(build_scorer)

    def get_scorer(self, run: Run, dataset: Dataset) -> Scorer:
        mask_seed = run.seed if run.mask_per_seed and dataset.labels is None else 0
        return self._get_cached(dataset, run.protocol, mask_seed)


def build_scorer(dataset: Dataset, protocol: int = PROTOCOL_VERSION, mask_seed: int = 0) -> Scorer:
    """Return a function from predicted labels to scores, which are label-free without classes.

    Samples without a class are ignored. Data with survival also gets `logrank_p`. A non-zero
    `mask_seed` selects that seed's missing, noisy or unaligned rows.
    """
    dataset = fix_mask(dataset, mask_seed) if mask_seed else dataset
    base_scorer = _build_base_scorer(dataset, protocol)
    if dataset.survival is None:
        return base_scorer
    from mvbench.protocol.logrank import LogRank

    test = LogRank(dataset.survival)
    return lambda labels: base_scorer(labels) | {"logrank_p": test.compute_p_value(labels)}


def _build_base_scorer(dataset: Dataset, protocol: int) -> Scorer:
    if dataset.classes is None:
        from mvbench.protocol.label_free import LabelFreeScorer

        return LabelFreeScorer(dataset.views, protocol).score_labels
    from mvbench.protocol.metrics import compute_scores

    classes, is_labelled = dataset.classes, dataset.classes >= 0
    return lambda labels: compute_scores(classes[is_labelled], labels[is_labelled])


def add_stability(runs: Sequence[Run]) -> list[Run]:
    """Return label-free `runs` with `stability` recomputed, as it depends on the set of seeds."""
    if any(run.status != "ok" or "acc" in run.metrics for run in runs):
        return list(runs)
    from mvbench.protocol.label_free import compute_stability

    labellings = [run.predicted_labels() for run in runs]
    scores = [{k: v for k, v in run.metrics.items() if k != "stability"} for run in runs]
    if len(runs) > 1 and all(len(labels) == len(labellings[0]) > 0 for labels in labellings):
        for metrics, stability in zip(scores, compute_stability(labellings), strict=True):
            metrics["stability"] = stability
    return [replace(run, metrics=metrics) for run, metrics in zip(runs, scores, strict=True)]
