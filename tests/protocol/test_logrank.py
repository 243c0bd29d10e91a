from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

import mvbench
from mvbench.protocol.logrank import LogRank


def compute_scipy_logrank(time, event, mask):
    samples = [stats.CensoredData.right_censored(time[m], ~event[m]) for m in (mask, ~mask)]
    return stats.logrank(*samples)


def compute_reference_statistic(time, event, labels):
    """The k-sample statistic, summed over one contingency table for each event time."""
    membership = labels[:, None] == np.unique(labels)[1:]
    difference, covariance = 0, 0
    for event_time in np.unique(time[event]):
        at_risk, deaths = time >= event_time, event & (time == event_time)
        n, d, fractions = at_risk.sum(), deaths.sum(), membership[at_risk].mean(axis=0)
        difference += membership[deaths].sum(axis=0) - d * fractions
        multinomial = np.diag(fractions) - np.outer(fractions, fractions)
        covariance += d * (n - d) / max(n - 1, 1) * multinomial
    return difference @ np.linalg.solve(covariance, difference)


def make_cohort(seed, group_count):
    rng = np.random.default_rng(seed)
    labels = rng.integers(group_count, size=60) * 3
    return rng.exponential(4 + labels).round(), rng.random(60) < 0.7, labels


@pytest.mark.parametrize("seed", range(6))
def test_the_two_sample_statistic_matches_scipy(seed):
    time, event, labels = make_cohort(seed, 2)
    expected = compute_scipy_logrank(time[5:], event[5:], labels[5:] == 0).statistic ** 2
    time[:5] = np.nan
    assert LogRank(mvbench.Survival(time, event)).compute_statistic(labels) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_k_sample_statistic_matches_the_definition(seed):
    time, event, labels = make_cohort(seed, 2 + seed)
    expected = compute_reference_statistic(time, event, labels)
    assert LogRank(mvbench.Survival(time, event)).compute_statistic(labels) == pytest.approx(
        expected
    )


def test_the_p_value_matches_the_exact_permutation_test():
    time, event = np.arange(1.0, 12), np.arange(11) % 4 != 3
    test = LogRank(mvbench.Survival(time, event))
    groupings = [np.isin(np.arange(11), pair) for pair in combinations(range(11), 2)]
    statistics = np.array([test.compute_statistic(grouping) for grouping in groupings])
    assert (statistics >= statistics[0]).mean() == 1 / 55
    assert test.compute_p_value(groupings[0]) == pytest.approx(1 / 55, rel=0.25)
    assert compute_scipy_logrank(time, event, groupings[0]).pvalue < 0.001


def test_the_p_value_is_one_for_one_cluster_or_no_events():
    assert LogRank(mvbench.Survival([1, 2, 3], [1, 1, 0])).compute_p_value(np.zeros(3)) == 1
    assert LogRank(mvbench.Survival([1, 2, 3], [0, 0, 0])).compute_p_value(np.arange(3)) == 1


def test_a_cohort_is_scored_rendered_and_verified(blobs, stubs):
    survival = mvbench.Survival(1 + 10 * blobs.labels + np.arange(60) % 7, np.ones(60))
    cohort = replace(blobs, labels=None, survival=survival)
    results = mvbench.compare("stubs.py:Nearest,stubs.py:ByPosition", cohort, clusters=3, seeds=3)
    accurate, uninformed = (group.get_values("logrank_p") for group in results.get_groups("blobs"))
    assert accurate == [1 / 10_001] * 3 and np.median(uninformed) > 0.05
    assert "< 0.0001" in results.to_markdown() and "logrank_p" in results.to_rows()[0]
    *_, paper_table = results.laid_out("paper", "silhouette,logrank_p").build_tables()
    assert paper_table.title == "Log-rank p" and paper_table.sections[0][0][1] == "< 0.0001"
    assert mvbench.verify(results, data={"blobs": cohort}).passed


def test_significant_cohorts_are_counted(blobs, stubs):
    times = {"different": 1 + blobs.labels, "equal": 1 + np.arange(60) % 20}
    cohorts = [
        replace(blobs, name=name, survival=mvbench.Survival(time, np.ones(60)))
        for name, time in times.items()
    ]
    [table] = mvbench.compare("stubs.py:Nearest", cohorts, seeds=1, debug=True).build_tables()
    assert table.notes[-1] == "Cohorts with p under 0.05: stubs.py:Nearest 1 of 2."
