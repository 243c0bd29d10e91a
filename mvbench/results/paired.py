"""Score differences paired by seed. Runs with the same seed also have the same row order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

from mvbench.protocol.studies import StudyPlan
from mvbench.results.statistics import compute_margin
from mvbench.results.table import Results, RunGroup


def compute_paired_difference(
    group: RunGroup, default: RunGroup, metric: str
) -> tuple[float | None, float | None]:
    """Return the mean gain of `group` over `default`, and the half-width of its 95% interval."""
    gains = compute_seed_gains(group, default, metric)
    return (fmean(gains), compute_margin(gains)) if gains else (None, None)


def compute_seed_gains(group: RunGroup, default: RunGroup, metric: str) -> list[float]:
    """Return the gain in `metric` of `group` over `default` for each seed that both have.

    The list is empty if a run of either group lacks `metric`.
    """
    if group.get_mean(metric) is None or default.get_mean(metric) is None:
        return []
    scores = {run.seed: run.metrics[metric] for run in default.runs}
    return [run.metrics[metric] - scores[run.seed] for run in group.runs if run.seed in scores]


def get_variant_groups(plan: StudyPlan, results: Results) -> dict[str, RunGroup]:
    """Return the run group of each variant of `plan`, by variant label."""
    return {variant.label: results.groups[variant.experiment.key] for variant in plan.variants}


class MeanChange(NamedTuple):
    """One variant's mean gain over the default on each dataset where both have scores."""

    study: str
    variant: str
    gains: dict[str, float]

    @property
    def mean(self) -> float:
        return fmean(self.gains.values())


def compute_mean_changes(
    plans: Iterable[StudyPlan], results: Results, metric: str
) -> list[MeanChange]:
    comparisons = (
        (plan.study.name, results.groups[plan.default.key], get_variant_groups(plan, results))
        for plan in plans
    )
    return aggregate_changes(comparisons, metric)


def aggregate_changes(
    comparisons: Iterable[tuple[str, RunGroup, Mapping[str, RunGroup]]], metric: str
) -> list[MeanChange]:
    """Return the gains in `metric` of each variant that has scores on two or more datasets.

    Each item of `comparisons` is (study name, default group, variant groups by label) for one
    dataset.
    """
    gains: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for study, default, variants in comparisons:
        for label, group in variants.items():
            if (gain := compute_paired_difference(group, default, metric)[0]) is not None:
                gains[study, label][default.dataset] = gain
    return [MeanChange(*key, values) for key, values in gains.items() if len(values) > 1]
