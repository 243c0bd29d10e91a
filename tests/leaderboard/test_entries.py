"""An entry has one code version and setting, all datasets of a suite, and seeds 0 to 4."""

import gzip
import json
from dataclasses import replace as replace_fields
from pathlib import Path

import msgspec
import pytest

import mvbench
from mvbench.leaderboard.entries import get_ranked_suites
from mvbench.leaderboard.leaderboard import Leaderboard
from mvbench.results.table import Results
from mvbench.store.merging import merge_runs
from mvbench.store.packs import read_pack

from ..support.fake_runs import load_cached, make_dataset_names, make_fake_runs, write_store

(X,) = make_dataset_names(1)
CORE, LARGE = get_ranked_suites()["core"], get_ranked_suites()["large"]


def make_fake_dataset(name):
    return replace_fields(load_cached(X), name=name)


def make_runs(datasets, method, accuracy=0.8, seeds=5, **fields):
    return [
        r
        for name in datasets
        for r in make_fake_runs(method, make_fake_dataset(name), accuracy, seeds, **fields)
    ]


BASE_RUNS = make_runs(CORE, "a", 0.9) + make_runs(CORE, "b", 0.5)


def get_rankings(runs):
    tables = Leaderboard(merge_runs(runs), [], dict.fromkeys([*CORE, *LARGE], 5)).ranking_tables
    return {table.name: [row.method for row in table.rankings["acc"].standings] for table in tables}


def pack_and_verify(runs):
    mvbench.pack(Results(runs), to="packs")
    return mvbench.verify(
        "packs", data={run.dataset: make_fake_dataset(run.dataset) for run in runs}
    )


INVALID_ENTRIES = {
    "edited code": make_runs(CORE[:1], "x", 1)
    + make_runs(CORE[1:], "x", 1, code_checksum="second"),
    "edited default": make_runs(CORE[:1], "x", 1)
    + make_runs(CORE[1:], "x", 1, settings={"depth": 2}),
    "edited file": [r for name in CORE for r in make_runs([name], "x", 1, files={"x.toml": name})],
    "many settings on one dataset": [
        r for k in range(9) for r in make_runs(CORE[:1], f"x:k={k}", 1)
    ],
    "many settings on all": make_runs(CORE, "x:k=1", 1) + make_runs(CORE, "x:k=2", 1),
    "two datasets and two seeds": make_runs(CORE[:2], "x", 1, seeds=2),
    "four seeds": make_runs(CORE, "x", 1, seeds=4),
    "other seeds": make_runs(CORE, "x", 1, seeds=range(5, 10)),
}


@pytest.mark.parametrize("case", INVALID_ENTRIES)
def test_an_invalid_entry_is_unranked_and_does_not_pass(case):
    assert get_rankings(BASE_RUNS + INVALID_ENTRIES[case]) == {"core": ["a", "b"]}
    assert not pack_and_verify(BASE_RUNS + INVALID_ENTRIES[case]).passed


UNRANKED_RUNS = {
    "a study": make_runs(CORE, "x:k=1", 1, purpose="study"),
    "a preset": make_runs(CORE, "x:preset=paper", 1, settings={"preset": "paper"}),
    "another setting": make_runs(CORE, "b:k=1", 1),
    "more clusters": make_runs(CORE, "x", 1, clusters=15),
    "further seeds": make_runs(CORE[:1], "b", 1, seeds=range(5, 20)),
}


@pytest.mark.parametrize("case", UNRANKED_RUNS)
def test_ineligible_runs_verify_but_are_unranked(case):
    assert get_rankings(BASE_RUNS + UNRANKED_RUNS[case]) == {"core": ["a", "b"]}
    assert pack_and_verify(BASE_RUNS + UNRANKED_RUNS[case]).passed


def test_suites_are_ranked_separately_and_one_setting_may_be_an_entry():
    runs = BASE_RUNS + make_runs(LARGE, "x:k=1") + make_runs(["mine"], "a")
    assert get_rankings(runs) == {"core": ["a", "b"], "large": ["x:k=1"], "other": ["a"]}


def test_a_user_comparison_verifies_and_is_ranked_outside_the_suites():
    datasets = [CORE[0], "mine"]
    user_runs = make_runs(datasets, "a", 1, seeds=2) + make_runs(datasets, "b", 0.3, seeds=2)
    assert get_rankings(user_runs) == {"other": ["a", "b"]}
    assert pack_and_verify(user_runs).passed


def test_a_small_submission_fails_only_a_strict_check(cli):
    mvbench.pack(Results(make_fake_runs("x", "handwritten-2v", seeds=2)), to="packs")
    strict = cli("verify", "packs", "--strict")
    assert (cli("verify", "packs").exit_code, strict.exit_code) == (0, 1)
    assert "on 0 of the 10 datasets of core" in strict.stdout


def test_conflicting_packs_and_stores_in_a_directory_are_rejected():
    mvbench.pack(Results(make_fake_runs("a", X, 0.9)), to="results")
    worse = make_fake_runs("a", X, 0.1, finished=2.0)
    [duplicate] = mvbench.pack(Results(worse), to="results/mine")
    assert "both hold a" in mvbench.verify("results").errors[0]
    assert mvbench.verify("results/a.pack.json.gz", duplicate).failed
    with pytest.raises(mvbench.InputError, match="both hold a"):
        mvbench.report("results", site="site")
    duplicate.unlink()
    assert "different runs of a" in mvbench.verify(write_store(worse, Path("results"))).errors[0]


def test_each_protocol_has_a_separate_leaderboard():
    old_runs = make_fake_runs("a", X, 1, protocol=1) + make_fake_runs("old", X, protocol=1)
    mvbench.pack(Results(old_runs + make_fake_runs("a", X, 0.3)), to="packs")
    assert mvbench.verify("packs").counts["rescored"] == 9
    report = mvbench.report("packs", site="site")
    assert report.leaderboard.ranking_tables[0].methods == ["a"]
    assert report.to_rows()[0]["score"] < 0.7
    assert report.older_leaderboards[0].ranking_tables[0].get_mean("a", "acc") == 1
    assert "protocol-1/index.html" in report.index.read_text()
    assert "follow protocol 1" in Path("site/protocol-1/index.html").read_text()


def test_format_1_pack_migrates_losslessly_and_infers_purposes():
    path = Path(__file__).parents[1] / "store/format-1.pack.json.gz"
    stored = json.loads(gzip.decompress(path.read_bytes()))
    runs = read_pack(path)
    assert (stored["mvbench_pack"], len(runs)) == (1, len(stored["runs"]))
    for run, fields in zip(runs, stored["runs"], strict=True):
        migrated = json.loads(msgspec.json.encode(run))
        assert {name: migrated[name] for name in fields} == fields | {"format": 3}
    assert {(run.method, run.dataset): run.purpose for run in runs} == {
        ("spectral-single", X): "comparison",
        ("spectral-single", "synthetic:missing=0.2:samples=60:seed=0"): "rate",
        ("spectral-single:view=view1", X): "single-view",
        ("spectral-single", "unlabelled"): "comparison",
    }
    unlabelled = replace_fields(load_cached(X), labels=None)
    assert mvbench.verify(path, data={"unlabelled": unlabelled}).passed


def test_merging_a_later_study_run_keeps_the_comparison_purpose():
    study_runs = make_fake_runs("a", X, seeds=1, purpose="study", finished=2.0)
    merged = merge_runs(make_fake_runs("a", X) + study_runs)
    assert [run.purpose for run in merged] == ["comparison"] * 3
    assert [run.finished for run in merged] == [2, 1, 1]
