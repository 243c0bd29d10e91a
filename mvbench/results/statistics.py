"""Confidence intervals, ranks and statistical tests. docs/statistics.md explains each choice."""

from collections.abc import Sequence
from math import floor, log2, sqrt
from statistics import fmean

import numpy as np
from scipy import special, stats

from mvbench.data.matrix import Array

ALPHA = 0.05
N_RESAMPLES = 2000
N_PERMUTATIONS = 20_000
MIN_DATASETS = 5
"""With fewer, Friedman's chi-squared approximation and a bootstrap over datasets are unreliable."""
# Rounding makes means compare equal if they differ only by the order of summation.
_DECIMALS = 10


def compute_standard_error(values: Sequence[float]) -> float:
    """Return the standard error of the mean of two or more `values`."""
    mean, n = fmean(values), len(values)
    return round(sqrt(sum((value - mean) ** 2 for value in values) / (n - 1) / n), _DECIMALS)


def compute_margin(values: Sequence[float]) -> float | None:
    """Return the half-width of Student's 95% interval for the mean, or None for one value."""
    if len(values) < 2:
        return None
    return float(special.stdtrit(len(values) - 1, 1 - ALPHA / 2)) * compute_standard_error(values)


def compute_pairwise_outcomes(seed_scores: Sequence[Sequence[float]]) -> Array | None:
    """Compare each pair of methods on one dataset by Welch's test on `seed_scores[method]`.

    The result has shape (n_methods, n_methods): 1 where the row's method wins, -1 where it loses
    and 0 for a tie. It is None if any method has only one seed.
    """
    counts = np.array(list(map(len, seed_scores)))
    if counts.min() < 2:
        return None
    means = np.array(list(map(fmean, seed_scores)))
    variances = np.square(list(map(compute_standard_error, seed_scores)))
    deltas = np.subtract.outer(means, means).round(_DECIMALS)
    variance_sums = np.add.outer(variances, variances)
    variance_terms = variances**2 / (counts - 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        degrees_of_freedom = variance_sums**2 / np.add.outer(variance_terms, variance_terms)
        tail_p = special.stdtr(degrees_of_freedom, -abs(deltas) / np.sqrt(variance_sums))
    return np.asarray(np.sign(deltas) * ((variance_sums == 0) | (2 * tail_p < ALPHA)), dtype=int)


def compute_ranks(scores: Array) -> Array:
    """Rank `scores` along the last axis. The highest has rank 1, and ties get their mean rank."""
    return np.asarray(stats.rankdata(-scores.round(_DECIMALS), axis=-1))


def bootstrap_ranks(seed_scores: Sequence[Sequence[Sequence[float]]]) -> Array | None:
    """Return bootstrap mean ranks, with shape (N_RESAMPLES, n_methods).

    `seed_scores[dataset][method]` has one score per seed. Each resample draws datasets with
    replacement, and each score from the Student distribution of its mean, because resampling a few
    seeds would underestimate their variance. The result is None if there are too few seeds and too
    few datasets to estimate any variance.
    """
    counts = np.array([[len(values) for values in row] for row in seed_scores])
    n_datasets, n_methods = counts.shape
    if counts.min() < 2 and n_datasets < MIN_DATASETS:
        return None
    rng = np.random.default_rng(0)
    weights = rng.multinomial(n_datasets, np.full(n_datasets, 1 / n_datasets), N_RESAMPLES)
    total = np.zeros((N_RESAMPLES, n_methods))
    for row, count, weight in zip(seed_scores, counts, weights.T, strict=True):
        means = np.array([fmean(values) for values in row])
        errors = [compute_standard_error(values) if len(values) > 1 else 0 for values in row]
        samples = means + np.array(errors) * rng.standard_t(np.maximum(count - 1, 1), total.shape)
        total += weight[:, None] * compute_ranks(samples)
    return total / n_datasets


def compute_friedman_p(scores: Array) -> float | None:
    """Return the p-value of Friedman's test on `scores`, with shape (n_datasets, n_methods).

    The result is None with fewer than `MIN_DATASETS` datasets or 3 methods.
    """
    if len(scores) < MIN_DATASETS or scores.shape[1] < 3:
        return None
    ranks = compute_ranks(scores)
    if not np.ptp(ranks):
        return 1.0
    return float(stats.friedmanchisquare(*ranks.T).pvalue)


def compute_critical_difference(n_methods: int, n_datasets: int) -> float:
    """Return the smallest difference in mean rank that is significant by Nemenyi's test."""
    quantile = stats.studentized_range.ppf(1 - ALPHA, n_methods, np.inf) / sqrt(2)
    return float(quantile) * sqrt(n_methods * (n_methods + 1) / (6 * n_datasets))


def compute_rank_p_values(mean_ranks: Array, rank_samples: Array) -> Array:
    """Return the bootstrap p-value of the difference in mean rank for each pair of methods.

    `mean_ranks` must be sorted, and `rank_samples` has shape (n_resamples, n_methods). As in a
    multiple range test, a pair gets the highest p-value of any pair that encloses it. So no pair
    inside a non-significant pair is significant, and equal mean ranks get equal p-values.
    """
    samples = rank_samples.round(_DECIMALS)
    n_reversals = np.array([(samples <= ranks[:, None]).sum(axis=0) for ranks in samples.T])
    pair_p = np.minimum(2 * (n_reversals + 1) / (len(samples) + 1), 1)
    max_p = np.maximum.accumulate(np.maximum.accumulate(pair_p)[:, ::-1], axis=1)[:, ::-1]
    sorted_ranks = mean_ranks.round(_DECIMALS)
    first = np.searchsorted(sorted_ranks, sorted_ranks)
    last = np.searchsorted(sorted_ranks, sorted_ranks, "right") - 1
    p_values = max_p[np.ix_(last, first)]
    return np.asarray(np.minimum(p_values, p_values.T))


def find_cliques(is_significant: Array) -> list[tuple[int, int]]:
    """Return the (first, last) indices of each maximal range without a significant pair.

    `is_significant` has shape (n_methods, n_methods), with the methods sorted by mean rank.
    """
    ends = len(is_significant) - 1 - np.triu(is_significant).sum(axis=1)
    return [
        (first, int(last))
        for first, last in enumerate(ends)
        if last > first and (first == 0 or last > ends[first - 1])
    ]


def compute_min_datasets(n_comparisons: int) -> int:
    """Return the minimum number of datasets at which a result can be significant.

    The smallest p-value on n datasets is 2 / 2**n, and it must pass Holm's correction for
    `n_comparisons`.
    """
    return floor(log2(2 * n_comparisons / ALPHA)) + 1


def compute_wilcoxon_holm(reference: Array, baselines: Array) -> Array | None:
    """Return Holm-adjusted Wilcoxon p-values of each column of `baselines` against `reference`.

    Both have one row per dataset. The result is None if there are too few datasets.
    """
    if len(reference) < compute_min_datasets(baselines.shape[1]):
        return None
    differences = (baselines - reference[:, None]).round(_DECIMALS)
    return adjust_holm(np.array([compute_signed_rank_p(column) for column in differences.T]))


def compute_signed_rank_p(differences: Array) -> float:
    """Return the exact two-sided p-value of Wilcoxon's signed-rank test on `differences`.

    SciPy's implementation is slow or inexact if there are ties.
    """
    differences = differences[differences != 0]
    doubled_ranks = (2 * stats.rankdata(np.abs(differences))).astype(int)
    pmf = np.ones(1)
    for rank in doubled_ranks:
        pmf = (np.pad(pmf, (0, rank)) + np.pad(pmf, (rank, 0))) / 2
    statistic = min(doubled_ranks[differences > 0].sum(), doubled_ranks[differences < 0].sum())
    return min(2 * float(pmf[: statistic + 1].sum()), 1.0)


def adjust_holm(p_values: Array) -> Array:
    order = np.argsort(p_values)
    adjusted_p = np.empty(len(order))
    adjusted_p[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted_p, 1)


def compute_expected_best(scores: Sequence[float]) -> Array:
    """Return the expected maximum of a random subset of `scores`, for each size from 1."""
    sorted_scores, count = np.sort(scores), len(scores)
    sizes = np.arange(1, count + 1)[:, None]
    # Sorted score i is the maximum of n scores if the other n - 1 are among the i lower ones.
    probabilities = special.comb(np.arange(count), sizes - 1) / special.comb(count, sizes)
    return np.asarray(probabilities @ sorted_scores)


def compute_paired_t_p(gains: Sequence[float]) -> float | None:
    """Return the two-sided p-value of a t-test that `gains` have mean 0, or None for one gain."""
    if len(gains) < 2:
        return None
    mean, error = round(fmean(gains), _DECIMALS), compute_standard_error(gains)
    if not error:
        return float(not mean)
    return float(2 * special.stdtr(len(gains) - 1, -abs(mean) / error))


def estimate_friedman_p(scores: Array) -> float:
    """Return Friedman's p-value by permuting ranks within each row (dataset) of `scores`.

    Unlike `compute_friedman_p`, it is valid for few datasets.
    """
    ranks = compute_ranks(scores)
    rng, totals = np.random.default_rng(0), np.zeros((N_PERMUTATIONS, scores.shape[1]))
    for row in ranks:
        totals += rng.permuted(np.tile(row, (N_PERMUTATIONS, 1)), axis=1)
    is_extreme = np.square(totals).sum(axis=1) >= np.square(ranks.sum(axis=0)).sum()
    return float(is_extreme.sum() + 1) / (N_PERMUTATIONS + 1)
