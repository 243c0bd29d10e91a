"""Plans fits on rows sorted by class. They can explain a published score, and are never ranked."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from mvbench.data.dataset import Dataset
from mvbench.data.matrix import Array
from mvbench.protocol.options import RunOptions
from mvbench.protocol.plan import Experiment

_SUBDIRECTORY = "sorted-rows"


def plan_sorted_runs(plan: Iterable[Experiment]) -> list[Experiment]:
    """Return a `sorted-rows` copy of each experiment in `plan` whose dataset has labels."""
    return [
        replace(experiment, purpose="sorted-rows", snapshots=False)
        for experiment in plan
        if isinstance(experiment.dataset, Dataset) and experiment.dataset.labels is not None
    ]


def argsort_by_class(dataset: Dataset) -> Array:
    """Return the row indices of `dataset`, stably sorted by class."""
    assert dataset.classes is not None
    return dataset.classes.argsort(kind="stable")


def use_sorted_store(options: RunOptions) -> RunOptions:
    """Return `options` with a separate store, so that sorted runs supersede no shuffled run."""
    return replace(options, out=Path(options.out, _SUBDIRECTORY))
