import json
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import mvbench
from mvbench.results.statistics import compute_expected_best
from mvbench.store.directory import Store
from mvbench.store.packs import read_pack

pytestmark = pytest.mark.usefixtures("stubs")
LEVELS = "stubs.py:Tunable:idle=1:preprocess=none"


@pytest.fixture
def reversed_blobs(blobs):
    """`blobs` with its views reversed, so that the first has five columns instead of four."""
    return replace(blobs, name="reversed", views=list(blobs.views)[::-1])


def test_per_dataset_tuning_gives_one_flagged_row(blobs, reversed_blobs):
    tuning = mvbench.tune(LEVELS, [blobs, reversed_blobs], trials=20, seeds=2)
    assert [search["chosen"] for search in tuning.searches()] == [{"level": "4"}, {"level": "5"}]
    scores = {t["settings"].get("level"): t["score"] for t in tuning.searches()[0]["trials"]}
    assert len(tuning.searches()[0]["trials"]) == len(scores) == 8 and scores["7"] is None
    default, tuned = tuning.get_groups("reversed")
    assert (default.get_mean("acc"), tuned.get_mean("acc")) == (pytest.approx(0.55, abs=0.1), 1)
    assert default.is_rankable and not tuned.is_rankable and tuned.method.endswith("tuned=20")
    assert "**100" not in tuning.to_markdown() and "1 of 8 trials failed" in tuning.to_markdown()
    assert tuning.figures[0].exists()

    trial_seeds = {run.seed for run in Store("mvbench-results").read_runs() if run.seed > 1}
    assert trial_seeds == {10_000} and {run.seed for run in tuning.runs} == {0, 1}
    [pack] = mvbench.pack("mvbench-results", to="packs")
    assert {run.purpose for run in read_pack(pack)} == {"comparison", "tuned"}
    data = {"blobs": blobs, "reversed": reversed_blobs}
    assert mvbench.verify("mvbench-results", data=data).passed
    report = mvbench.report(pack, site="site", data=data)
    assert [row["score"] for row in report.to_rows() if row["metric"] == "acc"] < [0.7]
    assert "mvbench tune" in next(Path("site/methods").iterdir()).read_text()


def test_held_out_tuning_runs_no_trial_on_the_test_dataset(blobs, reversed_blobs):
    tuning = mvbench.tune(LEVELS, blobs, trials=8, seeds=2, report_on=reversed_blobs)
    tuned, default = tuning.get_groups("reversed")
    assert "level=4" in tuned.method and tuned.get_mean("acc") == pytest.approx(0.9)
    assert tuned.is_rankable and default.method == LEVELS
    test_methods = {
        run.method for run in Store("mvbench-results").read_runs() if run.dataset == "reversed"
    }
    assert len(test_methods) == 2


def test_methods_get_equal_budgets_and_a_search_resumes(blobs):
    methods = "stubs.py:Tunable,stubs.py:Tunable:level=1,stubs.py:Nearest"
    short = mvbench.tune(methods, blobs, trials=7, seeds=1, jobs=1).searches()
    assert [len(search["trials"]) for search in short] == [7, 7, 1]
    assert all(0.1 <= float(trial["settings"]["idle"]) <= 10 for trial in short[1]["trials"][1:])
    before = {r.key: r.finished for r in Store("mvbench-results").read_runs() if r.status == "ok"}
    longer = mvbench.tune(methods, blobs, trials=9, seeds=1, jobs=2).searches()
    assert [s["trials"][:7] for s in longer] == [s["trials"] for s in short]
    after = {run.key: run.finished for run in Store("mvbench-results").read_runs()}
    assert before.items() <= after.items()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--methods stubs.py:Nearest", "nothing to tune"),
        ("--methods stubs.py:Tunable --report-on digit-pairs:missing=0.1", "uses the labels of"),
        ("--methods stubs.py:Tunable --metric silhouette", "Unknown metric"),
        ("--methods stubs.py:Tunable --trials 0", "trials"),
        ("--methods invalid.py:Invalid", "must be a list of values or a Range"),
    ],
)
def test_invalid_arguments_are_reported(cli, arguments, message):
    Path("invalid.py").write_text(
        "from stubs import *\nclass Invalid(Nearest): search_space = {'scale': 3}"
    )
    result = cli("tune", *arguments.split())
    assert result.exit_code == 2 and message in result.stderr


def test_json_has_the_runs_and_the_searches(cli):
    arguments = ["--datasets", "synthetic:samples=60", "--trials", 2, "--seeds", 1]
    output = json.loads(cli("tune", "--methods", LEVELS, *arguments, "--format", "json").stdout)
    assert [run["marks"] for run in output["runs"]] == [[], ["label-chosen"]]
    assert output["searches"][0]["trials"][0]["settings"] == {}


def test_the_expected_best_is_the_mean_over_all_subsets():
    scores = np.random.default_rng(0).random(7).round(1).tolist()
    expected = [np.mean([max(c) for c in combinations(scores, n)]) for n in range(1, 8)]
    assert compute_expected_best(scores) == pytest.approx(expected)
