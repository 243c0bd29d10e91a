import numpy as np
import pytest
from scipy import stats

from mvbench.results import statistics
from mvbench.results.ranking import rank


def make_seed_scores(means, n_datasets, sd=0.001, seeds=5):
    rng = np.random.default_rng(0)
    return {m: rng.normal(mean, sd, (n_datasets, seeds)).tolist() for m, mean in means.items()}


def test_seed_margin_matches_the_t_interval():
    values = [0.71, 0.74, 0.69, 0.80, 0.77]
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert statistics.compute_margin(values) == pytest.approx((high - low) / 2)
    assert statistics.compute_margin([0.7]) is None


def test_wins_ties_and_losses_follow_welchs_test():
    rng, seen = np.random.default_rng(0), set()
    for _ in range(200):
        a, b = (rng.normal(rng.normal(), rng.uniform(0.2, 1), rng.integers(2, 8)) for _ in "ab")
        test = stats.ttest_ind(a, b, equal_var=False)
        expected = np.sign(test.statistic) * (test.pvalue < 0.05)
        assert statistics.compute_pairwise_outcomes([a, b]).tolist() == [
            [0, expected],
            [-expected, 0],
        ]
        seen.add(expected)
    assert len(seen) == 3


def test_zero_variance_methods_tie_only_when_equal():
    outcomes = statistics.compute_pairwise_outcomes([[0.1 + 0.2] * 3, [0.3] * 5, [0.29] * 3])
    assert outcomes[0].tolist() == [0, 0, 1]
    assert statistics.compute_pairwise_outcomes([[0.9], [0.1, 0.2]]) is None


def test_friedman_matches_reference_values():
    # Five datasets agree on the order of three methods: chi-squared is 10, with df = 2.
    assert statistics.compute_friedman_p(np.tile([0.9, 0.8, 0.7], (5, 1))) == pytest.approx(
        np.exp(-5)
    )
    assert statistics.compute_friedman_p(np.ones((6, 3))) == 1
    assert statistics.compute_friedman_p(np.tile([0.9, 0.8, 0.7], (4, 1))) is None


@pytest.mark.parametrize(("methods", "quantile"), [(2, 1.960), (4, 2.569), (10, 3.164)])
def test_the_critical_difference_has_the_tabulated_quantiles(methods, quantile):
    expected = quantile * np.sqrt(methods * (methods + 1) / (6 * 14))
    assert statistics.compute_critical_difference(methods, 14) == pytest.approx(expected, abs=1e-3)


def test_cliques_are_maximal_ranges_without_significant_differences():
    ranks = np.array([1.0, 1.5, 2.2, 2.4, 5.0])
    assert statistics.find_cliques(abs(ranks[:, None] - ranks) > 1) == [(0, 1), (1, 3)]


def test_pairs_inside_an_insignificant_rank_range_are_insignificant():
    """Method 1 always outranks method 2, but method 3 outranks method 0 in 10% of resamples."""
    resampled = np.tile([1.0, 2, 3, 4, 9], (999, 1))
    resampled[:99, 3] = 0
    p_values = statistics.compute_rank_p_values(resampled.mean(axis=0), resampled)
    assert p_values[1].tolist() == pytest.approx([0.2, 1, 0.2, 0.2, 0.002])


@pytest.mark.parametrize("seed", range(6))
def test_ranks_p_values_and_groups_are_consistent(seed):
    rng = np.random.default_rng(seed)
    levels = rng.normal(np.arange(9)[:, None] / 100, rng.uniform(0, 0.03, (9, 1)), (9, 7))
    ranking = rank(
        {str(m): (scores[:, None] + [0, 0.002]).tolist() for m, scores in enumerate(levels)}
    )
    rows = ranking.standings
    assert 1 < len({row.place for row in rows}) < 9
    for b, lower in enumerate(rows):
        is_tied = [
            any(first <= a and b <= last for first, last in ranking.groups) for a in range(b)
        ]
        assert is_tied == (ranking.rank_p[:b, b] >= 0.05).tolist()
        assert lower.place == 1 + is_tied.count(False)
        assert not b or (lower.rank_p < 0.05) == (lower.place > 1)
        assert {s.place for s in rows if s.mean_rank == lower.mean_rank} == {lower.place}


def test_equal_mean_ranks_tie_regardless_of_variance():
    constant_scores = {"top": 0.9, "constant": 0.7, "bottom": 0.5}
    seeds = {method: [[score, score]] * 8 for method, score in constant_scores.items()}
    seeds["variable"] = [[0.99, 0.99], [0.1, 0.1]] * 4
    ranks = {row.method: row.place for row in rank(seeds).standings}
    assert ranks["constant"] == ranks["variable"] == ranks["top"] == 1


def test_the_signed_rank_test_agrees_with_scipy_with_and_without_ties():
    rng = np.random.default_rng(0)
    for differences in [*rng.normal(0.5, 1, (10, 18)), *rng.integers(-2, 5, (10, 7)).astype(float)]:
        assert statistics.compute_signed_rank_p(differences) == pytest.approx(
            stats.wilcoxon(differences).pvalue
        )
    assert statistics.compute_signed_rank_p(np.zeros(8)) == 1


def test_holm_matches_reference_values():
    adjusted = statistics.adjust_holm(np.array([0.04, 0.01, 0.03, 0.005, 0.6]))
    assert adjusted == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.6])


@pytest.mark.parametrize(("n_baselines", "min_datasets"), [(1, 6), (3, 7), (25, 10), (26, 11)])
def test_p_values_require_enough_datasets_to_reach_significance(n_baselines, min_datasets):
    def compute_p_values(datasets):
        differences = np.arange(1, datasets + 1)[:, None] * np.ones(n_baselines)
        return statistics.compute_wilcoxon_holm(np.zeros(datasets), differences)

    assert compute_p_values(min_datasets).max() < 0.05 <= n_baselines * 2 / 2 ** (min_datasets - 1)
    assert compute_p_values(min_datasets - 1) is None


def test_well_separated_methods_get_distinct_ranks_and_all_statistics():
    ranking = rank(make_seed_scores({"c": 0.5, "a": 0.9, "b": 0.7}, n_datasets=10), against="b")
    a, b, c = ranking.standings
    assert [(s.method, s.place, s.tied, s.mean_rank) for s in (a, b, c)] == [
        ("a", 1, False, 1),
        ("b", 2, False, 2),
        ("c", 3, False, 3),
    ]
    assert (a.record, b.record, c.record) == ((10, 0, 0), None, (0, 0, 10))
    assert a.p_value == c.p_value == pytest.approx(2 * 2 / 2**10)
    assert a.rank_p == c.rank_p == pytest.approx(2 / 2**10)
    assert a.rank_interval == (1, 1)
    assert ranking.friedman_p < 0.001


def test_equal_methods_have_a_low_false_positive_rate():
    rng = np.random.default_rng(1)
    for shape in ((1, 5), (3, 2), (10, 5), (8, 1)):
        samples = ({m: rng.normal(0.7, 0.02, shape).tolist() for m in "ab"} for _ in range(40))
        assert sum(not rank(seeds).standings[0].tied for seeds in samples) <= 5


def test_too_few_datasets_and_seeds_give_notes_and_no_p_values():
    ranking = rank(make_seed_scores({"a": 0.9, "b": 0.7, "c": 0.5}, n_datasets=2, seeds=1))
    assert ranking.friedman_p is ranking.critical_difference is None
    assert all(s.p_value is s.record is s.rank_interval is None for s in ranking.standings)
    assert sum(note.startswith("Too few") for note in ranking.notes) == 4


def test_ranking_is_invariant_to_input_order():
    seeds = make_seed_scores({"a": 0.70, "b": 0.71, "c": 0.72}, n_datasets=6, sd=0.03)
    assert rank(seeds) == rank(dict(reversed(seeds.items())))
