"""Ranking of methods by one metric over a common set of datasets, with significance tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from mvbench.data.matrix import Array
from mvbench.results import statistics
from mvbench.results.statistics import ALPHA, MIN_DATASETS

type SeedScores = Mapping[str, Sequence[Sequence[float]]]
"""Scores indexed as `scores[method][dataset_index][seed_index]`."""


@dataclass(frozen=True, kw_only=True)
class RankingRow:
    """One method's row of a `Ranking`.

    Attributes
    ----------
    method
        The method's name.
    place
        1 plus the number of methods with a significantly better mean rank.
    tied
        Whether another method has the same `place`.
    mean_rank
        The mean over datasets of the method's rank. 1 is best.
    rank_interval
        The 95% bootstrap interval of `mean_rank`, or None with too few seeds and datasets.
    score
        The mean score over datasets.
    record
        The numbers of datasets with a win, a tie and a loss against the reference.
    rank_p
        The p-value of the difference from the reference in mean rank, by the test behind `place`.
    p_value
        The Holm-adjusted p-value of Wilcoxon's test against the reference, which is far more
        conservative than `rank_p`.

    Notes
    -----
    `record`, `rank_p` and `p_value` are None for the reference, and with too few seeds or datasets.
    """

    method: str
    place: int
    tied: bool
    mean_rank: float
    rank_interval: tuple[float, float] | None
    score: float
    record: tuple[int, int, int] | None
    rank_p: float | None
    p_value: float | None


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """The result of `rank`.

    Attributes
    ----------
    standings
        One `RankingRow` per method, best first. The indices below refer to this order.
    reference
        The method against which the others are tested.
    friedman_p, critical_difference
        The p-value of Friedman's test and Nemenyi's critical difference in mean rank, or None with
        too few datasets or methods.
    notes
        Sentences that give the result of each test, or the reason why it was not run.
    groups
        The (first, last) indices of each maximal range of methods with no significant difference.
    rank_p
        Pairwise p-values, with shape (n_methods, n_methods), or None if there are too few datasets
        for any to be significant.
    pairwise_outcomes
        `statistics.compute_pairwise_outcomes` for each dataset, with shape
        (n_datasets, n_methods, n_methods), or None if a method has only one seed.
    """

    standings: Sequence[RankingRow] = ()
    reference: str | None = None
    friedman_p: float | None = None
    critical_difference: float | None = None
    notes: Sequence[str] = ()
    groups: Sequence[tuple[int, int]] = ()
    rank_p: Array | None = field(default=None, compare=False)
    pairwise_outcomes: Array | None = field(default=None, compare=False)

    def get_row(self, method: str) -> RankingRow | None:
        """Return the row of `method`, or None if it is not ranked."""
        return next((row for row in self.standings if row.method == method), None)


def rank(seeds: SeedScores, against: str | None = None) -> Ranking:
    """Rank methods by their mean rank over datasets, and test them against a reference.

    Parameters
    ----------
    seeds
        For each method, one sequence of scores per dataset, with one score per seed. All methods
        must have the same datasets in the same order. Higher is better.
    against
        The reference method. If it is None or not in `seeds`, the top-ranked method is used.

    Returns
    -------
    Ranking
        The methods from best to worst, with the results of the tests.

    Examples
    --------
    >>> rank({"a": [[0.7, 0.8]], "b": [[0.9, 0.9]]}).standings[0].method
    'b'
    """
    if not seeds:
        return Ranking(notes=["No method has a full set of results here, so none is ranked."])
    methods = sorted(seeds)
    scores = np.array([[fmean(values) for values in seeds[method]] for method in methods]).T
    mean_ranks = statistics.compute_ranks(scores).mean(axis=0)
    order = np.lexsort((-scores.mean(axis=0), mean_ranks))
    methods, scores, mean_ranks = [methods[m] for m in order], scores[:, order], mean_ranks[order]

    by_dataset = list(zip(*map(seeds.__getitem__, methods), strict=True))
    rank_samples = statistics.bootstrap_ranks(by_dataset)
    is_significant, rank_p = _test_rank_differences(mean_ranks, rank_samples, len(scores))
    ranks = (1 + np.triu(is_significant).sum(axis=0)).tolist()
    dataset_outcomes = list(map(statistics.compute_pairwise_outcomes, by_dataset))
    outcomes = None if any(o is None for o in dataset_outcomes) else np.array(dataset_outcomes)
    reference = against if against in methods else methods[0]
    ref = methods.index(reference)
    p_values = _compute_p_values(methods, scores, reference)
    rows = [
        RankingRow(
            method=method,
            place=ranks[m],
            tied=ranks.count(ranks[m]) > 1,
            mean_rank=float(mean_ranks[m]),
            rank_interval=None if rank_samples is None else _compute_interval(rank_samples[:, m]),
            score=float(scores[:, m].mean()),
            record=None if m == ref or outcomes is None else _count_outcomes(outcomes[:, m, ref]),
            rank_p=None if m == ref or rank_p is None else float(rank_p[m, ref]),
            p_value=p_values.get(method),
        )
        for m, method in enumerate(methods)
    ]
    friedman_p = statistics.compute_friedman_p(scores)
    critical_difference = None
    if friedman_p is not None:
        critical_difference = statistics.compute_critical_difference(len(methods), len(scores))
    return Ranking(
        standings=rows,
        reference=reference,
        friedman_p=friedman_p,
        critical_difference=critical_difference,
        notes=_build_notes(rows, len(scores), friedman_p, reference, against),
        groups=statistics.find_cliques(is_significant),
        rank_p=rank_p,
        pairwise_outcomes=outcomes,
    )


def format_p_value(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _compute_interval(rank_samples: Array) -> tuple[float, float]:
    low, high = np.quantile(rank_samples, [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)


def _test_rank_differences(
    mean_ranks: Array, rank_samples: Array | None, n_datasets: int
) -> tuple[Array, Array | None]:
    """Return the matrix of significant pairs, and their p-values if there are enough datasets."""
    if rank_samples is None:
        return ~np.isclose(mean_ranks[:, None], mean_ranks), None
    p_values = statistics.compute_rank_p_values(mean_ranks, rank_samples)
    # A method that wins on every dataset wins in every resample, so its bootstrap p-value is near
    # 0. Under the null hypothesis, that outcome has the probability `min_p_value`.
    min_p_value = 2.0 ** (1 - n_datasets)
    return p_values < ALPHA, np.maximum(p_values, min_p_value) if min_p_value < ALPHA else None


def _count_outcomes(outcomes: Array) -> tuple[int, int, int]:
    losses, ties, wins = np.bincount(outcomes + 1, minlength=3).tolist()
    return wins, ties, losses


def _compute_p_values(methods: list[str], scores: Array, reference: str) -> dict[str, float]:
    baselines = [method for method in methods if method != reference]
    if not baselines:
        return {}
    index = methods.index(reference)
    p_values = statistics.compute_wilcoxon_holm(scores[:, index], np.delete(scores, index, axis=1))
    return {} if p_values is None else dict(zip(baselines, p_values.tolist(), strict=True))


def _build_notes(
    rows: list[RankingRow],
    n_datasets: int,
    friedman_p: float | None,
    reference: str,
    against: str | None,
) -> list[str]:
    baselines = [row for row in rows if row.method != reference]
    if not baselines:
        return ["Only one method is ranked here, so there is nothing to test."]
    notes = []
    if against not in (None, reference):
        notes.append(f"{against} is not ranked here, so {reference} is the reference.")
    if rows[0].rank_interval is None:
        notes.append(
            "Too few seeds and datasets to tell a lead from noise: the order may be chance."
        )
    else:
        notes.append(
            "A place is one more than the number of methods that are clearly ahead in mean rank, "
            "by a bootstrap over datasets and seeds."
        )
    if any(baseline.record is None for baseline in baselines):
        notes.append("Too few seeds to count wins, ties and losses: each side needs 2.")
    else:
        notes.append(f"Wins, ties and losses count datasets, against {reference}.")
    if friedman_p is None:
        notes.append(
            "Too few datasets or methods for Friedman's test: "
            f"it needs {MIN_DATASETS} datasets and 3 methods."
        )
    else:
        conclusion = "that the methods differ" if friedman_p < ALPHA else "no overall difference"
        p = format_p_value(friedman_p)
        notes.append(f"Friedman's test finds {conclusion} (p {p if '<' in p else '= ' + p}).")
    if baselines[0].rank_p is None:
        notes.append(
            "Too few datasets for a p-value, so the places describe these alone: "
            f"it needs {statistics.compute_min_datasets(1)}, not {n_datasets}."
        )
    else:
        selection_note = "" if against == reference else ", which was picked for coming first"
        notes.append(
            f"p is that bootstrap's, for the gap to {reference}{selection_note}. "
            f"Under {ALPHA} the gap is clear."
        )
    return notes
