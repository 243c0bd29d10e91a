"""Significance tests of a reference method against the other methods of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from mvbench.results import statistics
from mvbench.results.paired import compute_seed_gains
from mvbench.results.table import Results


@dataclass(frozen=True)
class ScoreDifference:
    """The reference's mean score minus a baseline's, with its Holm-adjusted p-value."""

    difference: float
    p_value: float | None


@dataclass(frozen=True)
class Significance:
    """The tests of the method `reference` against each baseline, on `metric`.

    Attributes
    ----------
    by_dataset
        The result of a t-test paired by seed, by dataset and then by baseline.
    overall
        The result of Wilcoxon's signed-rank test over the datasets, by baseline.
    mean_ranks
        The mean rank of each method that is rankable on every dataset.
    friedman_p
        The p-value of Friedman's test, or None without two datasets and a baseline.
    """

    reference: str
    metric: str
    by_dataset: Mapping[str, Mapping[str, ScoreDifference]]
    overall: Mapping[str, ScoreDifference]
    mean_ranks: Mapping[str, float]
    friedman_p: float | None


def compute_significance(results: Results, reference: str, metric: str) -> Significance:
    """Test `reference` against the other methods of `results`, on each dataset and overall."""
    by_dataset = {}
    for dataset in results.datasets:
        if differences := _compute_differences(results, reference, dataset, metric):
            by_dataset[dataset] = differences
    baselines = [m for m in results.methods if all(m in row for row in by_dataset.values())]
    if not by_dataset or not baselines:
        return Significance(reference, metric, by_dataset, {}, {}, None)
    methods = [*baselines, reference]
    means = [[results.groups[m, d].get_mean(metric) for m in methods] for d in by_dataset]
    scores = np.array(means)
    ranks = statistics.compute_ranks(scores).mean(axis=0).tolist()
    deltas = (scores[:, -1:] - scores[:, :-1]).round(10).T
    p_values = statistics.adjust_holm(np.array(list(map(statistics.compute_signed_rank_p, deltas))))
    tests = zip(baselines, deltas.mean(axis=1).tolist(), p_values.tolist(), strict=True)
    overall = {method: ScoreDifference(delta, p) for method, delta, p in tests}
    mean_ranks = dict(zip(methods, ranks, strict=True))
    friedman_p = statistics.estimate_friedman_p(scores) if len(scores) > 1 else None
    return Significance(reference, metric, by_dataset, overall, mean_ranks, friedman_p)


def _compute_differences(
    results: Results, reference: str, dataset: str, metric: str
) -> dict[str, ScoreDifference]:
    reference_group = results.groups.get((reference, dataset))
    if reference_group is None or not reference_group.is_rankable:
        return {}
    gains = {}
    for group in results.get_groups(dataset):
        is_baseline = group is not reference_group and group.is_rankable
        if is_baseline and (seed_gains := compute_seed_gains(reference_group, group, metric)):
            gains[group.method] = seed_gains
    p_values = [statistics.compute_paired_t_p(seed_gains) for seed_gains in gains.values()]
    if None not in p_values:
        p_values = statistics.adjust_holm(np.array(p_values)).tolist()
    return {m: ScoreDifference(fmean(gains[m]), p) for m, p in zip(gains, p_values, strict=True)}
