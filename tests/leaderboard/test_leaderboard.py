"""How runs are merged, and which runs are ranked together."""

import random
import shlex

import pytest
from msgspec.structs import replace

from mvbench import InputError
from mvbench.leaderboard.leaderboard import Leaderboard
from mvbench.render.commands import format_ranking_commands
from mvbench.render.leaderboard import build_rank_table, build_score_table, describe_top_method
from mvbench.render.text import render_markdown
from mvbench.store.merging import merge_runs
from mvbench.store.record import Environment

from ..support.fake_runs import make_dataset_names, make_failed_run, make_fake_runs

X, Y = make_dataset_names(2)


def make_leaderboard(*groups, against=None):
    runs = merge_runs(run for group in groups for run in group)
    return Leaderboard(runs, [], {X: 5, Y: 5}, against)


def make_ranking_table(*groups):
    (table,) = make_leaderboard(*groups).ranking_tables
    return table


def make_runs(method, accuracy=0.8, **fields):
    return [run for name in (X, Y) for run in make_fake_runs(method, name, accuracy, **fields)]


def get_ranked_methods(ranking_table):
    return [row.method for row in ranking_table.rankings["acc"].standings]


@pytest.mark.parametrize(
    "change",
    [
        {"code_checksum": "second"},
        {"settings": {"depth": 2}},
        {"data_checksum": "other"},
        {"files": {"config.toml": "second"}},
    ],
)
def test_merge_keeps_only_the_newest_version_regardless_of_scores(change):
    newer = make_fake_runs("a", X, 0.3, seeds=2, finished=2.0, **change)
    runs = make_fake_runs("a", X, 0.99, seeds=5, files={"config.toml": "first"}) + newer
    random.Random(0).shuffle(runs)
    assert merge_runs(runs) == newer


def test_merge_keeps_a_failed_seed_until_a_later_fit_replaces_it():
    first, second = make_fake_runs("a", X, seeds=2)
    crashed = make_failed_run(second)
    assert merge_runs([first, second, crashed]) == [first, crashed]
    assert merge_runs([crashed, second, first]) == [first, crashed]
    retried = replace(second, finished=2.0)
    assert merge_runs([first, crashed, retried]) == [first, retried]


def test_a_skipped_run_does_not_replace_a_fit():
    fits = make_fake_runs("a", X)
    skipped = [make_failed_run(run, status="skipped", finished=2.0) for run in fits]
    assert merge_runs(fits + skipped) == fits


def test_only_methods_with_every_dataset_and_seed_are_ranked():
    failing_runs = make_runs("broken", 1)
    failing_runs[1] = make_failed_run(failing_runs[1])
    board = make_leaderboard(
        *(make_runs("a", 0.9), make_runs("b", 0.4), failing_runs, make_fake_runs("partial", X, 1)),
        *(make_runs("one-seed", 1, seeds=[1]), make_runs("supervised", 1, marks=["label-chosen"])),
    )
    (ranking_table,) = board.ranking_tables
    assert get_ranked_methods(ranking_table) == ["a", "b"]
    assert {
        m: ranking_table.get_unranked_reason(m, "acc")
        for m in ("broken", "partial", "one-seed", "supervised")
    } == {
        "broken": f"Incomplete: 1 of 3 failed on {X}",
        "partial": f"Incomplete: not run on {Y}",
        "one-seed": f"Incomplete: 1 of 3 seeds on {X}, {Y}",
        "supervised": "Never ranked: chosen with the labels",
    }
    rows = build_score_table(ranking_table, "acc").get_entries()[0]
    assert [row[0].text for row in rows if row[1].emphasis == "best"] == ["partial"]
    assert [row[0].text for row in rows if row[1].emphasis == "second"] == ["a"]


def test_a_dataset_of_a_minority_of_methods_is_excluded_from_ranking():
    table = make_ranking_table(
        make_fake_runs("a", X, 0.9), make_fake_runs("b", X, 0.6), make_runs("c", 0.2)
    )
    assert get_ranked_methods(table) == ["a", "b", "c"]
    assert (table.datasets, table.excluded_datasets) == ([X], [Y])


def test_an_insignificant_difference_ties_ranks_and_only_the_best_is_bold():
    board = make_leaderboard(
        make_runs("a", seeds=5), make_runs("b", seeds=5), make_runs("c", 0.2, seeds=5)
    )
    (ranking_table,) = board.ranking_tables
    assert ranking_table.get_mean("a", "acc") != ranking_table.get_mean("b", "acc")
    rows = build_rank_table(board, ranking_table, "acc").sections[0]
    assert [row[0] for row in rows] == ["=1", "=1", "3"]
    assert "within noise: it cannot be told from" in describe_top_method(ranking_table, "acc")
    column = [row[1] for row in build_score_table(ranking_table, "acc").get_entries()[0]]
    column.sort(key=lambda entry: -float(entry.text.split()[0]))
    assert [(e.emphasis, e.is_tied) for e in column] == [
        ("best", False),
        ("second", True),
        (None, False),
    ]


def test_a_high_variance_method_with_a_low_mean_is_not_bold():
    def make_scored_runs(method, *scores):
        runs = make_fake_runs(method, X, seeds=len(scores))
        return [
            replace(run, metrics=run.metrics | {"acc": s})
            for run, s in zip(runs, scores, strict=True)
        ]

    groups = (
        make_scored_runs("best", 0.961, 0.96, 0.959),
        make_scored_runs("near", 0.951, 0.95, 0.949),
        make_scored_runs("noisy", 1, 0.9, 0.6),
    )
    (ranking_table,) = make_leaderboard(*groups).ranking_tables
    markdown = render_markdown(build_score_table(ranking_table, "acc"))
    assert all(text in markdown for text in (" **96.0 ± 0.1** ", " 95.0 ± 0.1 ", " *83.3 ± 20.8* "))


def test_a_variant_is_ranked_only_if_the_default_is_absent():
    runs = make_runs("a:x=1", 1) + make_runs("b", 0.3)
    assert get_ranked_methods(make_ranking_table(make_runs("a"), runs)) == ["a", "b"]
    assert get_ranked_methods(make_ranking_table(runs)) == ["a:x=1", "b"]


def test_study_datasets_are_excluded_from_columns():
    view_subset, runs = f"{X}:views=view1+view2", make_fake_runs("a", X)
    study_runs = make_fake_runs("a", view_subset, purpose="study")
    assert make_ranking_table(runs, study_runs).datasets == [X]
    assert make_ranking_table(runs, make_fake_runs("a", view_subset)).datasets == [X, view_subset]


def test_rate_datasets_are_columns_only_without_comparison_runs():
    rate_runs = make_fake_runs("a", f"{X}:missing=0.3", purpose="rate")
    assert make_leaderboard(make_fake_runs("a", X), rate_runs).ranking_tables[0].datasets == [X]
    assert make_leaderboard(rate_runs).ranking_tables[0].datasets == [f"{X}:missing=0.3"]


@pytest.mark.parametrize("other", [{"data_checksum": "easier"}, {"clusters": 2}])
def test_dataset_versions_are_not_ranked_together(other):
    runs = make_fake_runs("a", X, 0.9) + make_fake_runs("b", X, 0.3)
    table = make_ranking_table(runs, make_fake_runs("c", X, 1, finished=2.0, **other))
    assert get_ranked_methods(table) == ["a", "b"]
    assert table.get_unranked_reason("c", "acc").startswith("Incomplete")


def test_estimated_and_fixed_cluster_counts_are_ranked_separately():
    estimated_runs = make_runs("a", 0.3, marks=["estimated-clusters"], finished=2.0)
    board = make_leaderboard(make_runs("a", 1), make_runs("b"), estimated_runs)
    fixed_k_table, estimated_k_table = board.ranking_tables
    assert get_ranked_methods(fixed_k_table) == ["a", "b"]
    assert fixed_k_table.get_mean("a", "acc") == 1
    assert get_ranked_methods(estimated_k_table) == ["a"]
    assert "--clusters auto" in format_ranking_commands(board, estimated_k_table)


def test_only_times_of_one_basis_are_compared_and_one_thread_is_preferred():
    multithreaded = {"environment": Environment(hardware="Bench", threads=8)}
    slow = make_fake_runs("a", X, cpu_seconds=1.0) + make_fake_runs("a", Y, cpu_seconds=100.0)
    board = make_leaderboard(slow, make_runs("b", **multithreaded), make_runs("c", **multithreaded))
    assert board.ranking_tables[0].timing.seconds == {"a": pytest.approx(10)}
    assert any(
        "b, c" in note for note in build_rank_table(board, board.ranking_tables[0], "acc").notes
    )


def test_commands_quote_special_characters():
    board = make_leaderboard(make_runs("a_b & 50%"), make_runs("$(x)"))
    assert shlex.split(format_ranking_commands(board, board.ranking_tables[0]).splitlines()[0]) == [
        *("mvbench", "compare", "--methods", "$(x),a_b & 50%"),
        *("--datasets", f"{X},{Y}", "--seeds", "3"),
    ]


def test_an_unknown_reference_method_raises_with_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'alpha'"):
        make_leaderboard(make_runs("alpha"), against="alpah")
