"""The baseline that is fitted on each view alone, and reports the view with the best ACC."""

from collections.abc import Sequence
from dataclasses import replace as replace_fields
from statistics import fmean

from msgspec.structs import replace

from mvbench.data.dataset import Dataset
from mvbench.protocol.plan import Experiment
from mvbench.registry.discovery import get_registry
from mvbench.settings import ParsedName
from mvbench.store.keys import assign_key
from mvbench.store.record import Purpose, Run


def expand_experiment(experiment: Experiment) -> list[Experiment]:
    """Return the experiments to fit: `experiment` itself, or a single-view one for each view."""
    method, dataset = experiment.method, experiment.dataset
    if not (method.spec.best_view_by_labels and isinstance(dataset, Dataset)):
        return [experiment]
    if get_skip_reason(experiment):
        return [experiment]
    specs = (spec for spec in get_registry().methods.values() if spec.target == method.spec.target)
    base_spec = next((spec for spec in specs if not spec.best_view_by_labels), method.spec)
    base = replace_fields(method, spec=base_spec)
    purpose: Purpose = "sorted-rows" if experiment.purpose == "sorted-rows" else "single-view"
    methods = [base.merge_settings({"view": name}) for name in dataset.views.names]
    return [Experiment(m, dataset, purpose=purpose, seeds=experiment.seeds) for m in methods]


def get_skip_reason(experiment: Experiment) -> str | None:
    is_unlabelled = isinstance(experiment.dataset, Dataset) and experiment.dataset.labels is None
    if is_unlabelled and experiment.method.spec.best_view_by_labels:
        return "The method selects a view by the labels, and the dataset has none."
    return None


def select_best_view_runs(
    experiment: Experiment, dataset: Dataset, view_runs: Sequence[list[Run]]
) -> list[Run]:
    """Return the runs of the view with the highest mean ACC, with the total cost of all views.

    `view_runs` has one list of runs for each view. If a seed failed on any view, that view is
    selected, so that the table shows the failure.
    """

    def compute_mean_acc(view: int) -> float:
        return fmean(run.metrics.get("acc", float("inf")) for run in view_runs[view])

    best = max(range(len(view_runs)), key=compute_mean_acc)
    selected = []
    for seed_runs in zip(*view_runs, strict=True):
        run = seed_runs[best]
        costs = {
            cost: sum(getattr(view_run, cost) or 0 for view_run in seed_runs)
            for cost in ("fit_seconds", "cpu_seconds", "prepare_seconds")
        }
        run = replace(
            run,
            method=str(ParsedName(experiment.method.spec.name, experiment.method.settings)),
            settings={key: value for key, value in run.settings.items() if key != "view"},
            purpose=experiment.purpose,
            revision=experiment.method.spec.revision,
            marks=[*run.marks, "label-chosen"],
            details={"view": dataset.views.names[best]},
            cached=all(view_run.cached for view_run in seed_runs),
            **costs,
        )
        selected.append(assign_key(run))
    return selected
