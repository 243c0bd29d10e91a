"""The most recently selected runs are published, and no finished run is dropped silently."""

import json
from pathlib import Path

import pytest

import mvbench
from mvbench.store.directory import Store
from mvbench.store.packs import read_pack

pytestmark = pytest.mark.usefixtures("stubs")
ACCURATE_SOURCE = "from stubs import Nearest\nclass Mine(Nearest): pass\n"
INACCURATE_SOURCE = "from stubs import ByPosition\nclass Mine(ByPosition): pass\n"
DATA = "synthetic:samples=60"


def compare_source(source, method="mine.py:Mine", seeds=2, **options):
    Path("mine.py").write_text(source)
    return mvbench.compare(method, DATA, seeds=seeds, **options)


def get_published_runs():
    [path] = mvbench.pack("mvbench-results", to="packs", overwrite=True)
    runs = read_pack(path)
    path.unlink()
    return runs


def summarise_runs(runs):
    return [(run.seed, run.status, run.labels) for run in runs]


@pytest.mark.parametrize("method", ["mine.py:Mine", "mine.py:Mine:scale=1"])
@pytest.mark.parametrize("edit", [INACCURATE_SOURCE, "a typo"])
def test_a_reverted_edit_is_not_published(edit, method):
    first = compare_source(ACCURATE_SOURCE, method)
    assert summarise_runs(compare_source(edit, method).runs) != summarise_runs(first.runs)
    assert all(run.cached for run in compare_source(ACCURATE_SOURCE, method).runs)
    assert summarise_runs(get_published_runs()) == summarise_runs(first.runs)


def test_the_latest_version_is_published_and_the_other_is_logged(caplog):
    compare_source(ACCURATE_SOURCE, seeds=3)
    worse = compare_source(INACCURATE_SOURCE)
    assert summarise_runs(get_published_runs()) == summarise_runs(worse.runs)
    assert f"3 of mine.py:Mine on {DATA}" in caplog.text


def test_a_setting_that_becomes_the_default_loses_no_run():
    before = compare_source(ACCURATE_SOURCE, "mine.py:Mine:scale=2", seeds=1).runs[0]
    Path("stubs.py").write_text(Path("stubs.py").read_text().replace("scale=1.0", "scale=2.0"))
    compare_source(ACCURATE_SOURCE, "mine.py:Mine:scale=2.0", seeds=1)
    assert Store("mvbench-results").get_run(before.key)


def test_a_run_with_another_thread_count_does_not_replace_the_full_set(caplog):
    full = compare_source(ACCURATE_SOURCE, seeds=5)
    compare_source(ACCURATE_SOURCE, seeds=1, threads=2)
    assert [run.key for run in get_published_runs()] == [run.key for run in full.runs]
    assert "Left out 1 finished run" in caplog.text


def test_a_forced_timeout_does_not_replace_the_finished_run(caplog):
    slow = "mine.py:Mine:pause=0.4"
    finished = compare_source(ACCURATE_SOURCE, slow, seeds=1)
    forced = compare_source(ACCURATE_SOURCE, slow, seeds=1, force=True, timeout=0.1)
    assert forced.runs[0].status == "timeout"
    assert "stored earlier is kept" in caplog.text
    assert summarise_runs(get_published_runs()) == summarise_runs(finished.runs)
    assert compare_source(ACCURATE_SOURCE, slow, seeds=1).runs[0].cached


def test_replacing_a_pack_with_fewer_runs_requires_overwrite(cli):
    [path] = mvbench.pack(compare_source(ACCURATE_SOURCE, seeds=3), to="packs")
    before = path.read_bytes()
    compare_source(INACCURATE_SOURCE, seeds=1)
    result = cli("pack", "mvbench-results", "--to", "packs")
    assert result.exit_code == 2 and "would lose 2 finished runs" in result.stderr
    assert path.read_bytes() == before
    assert cli("pack", "mvbench-results", "--to", "packs", "--overwrite").exit_code == 0
    assert len(read_pack(path)) == 1


def test_one_method_can_be_packed_alone(cli):
    compare_source(ACCURATE_SOURCE, "mine.py:Mine,stubs.py:Nearest", seeds=1)
    Path("mvbench-results/runs/._finder.json").write_bytes(b"\0\5\26\7")
    assert cli("pack", "mvbench-results", "--to", "p", "--methods", "mine.py:Mine").exit_code == 0
    assert [read_pack(path)[0].method for path in Path("p").iterdir()] == ["mine.py:Mine"]
    misspelt = cli("pack", "mvbench-results", "--to", "p", "--method", "mine.py:Min")
    assert "Did you mean" in misspelt.stderr


@pytest.mark.parametrize("field", ["metrics", "cpu_seconds"])
def test_an_edited_record_is_fitted_again(field, caplog):
    [run] = compare_source(INACCURATE_SOURCE, seeds=1).runs
    path = Path(f"mvbench-results/runs/{run.key}.json")
    edit = {field: run.metrics | {"acc": 0.99} if field == "metrics" else 99}
    path.write_text(json.dumps(json.loads(path.read_text()) | edit, separators=(",", ":")))
    [refit] = compare_source(INACCURATE_SOURCE, seeds=1).runs
    assert not refit.cached and refit.metrics == run.metrics and "edited" in caplog.text


def test_a_forced_refit_with_different_labels_is_unranked():
    unseeded = (
        ACCURATE_SOURCE
        + "    def fit_predict(self, v): return np.random.default_rng().integers(5, size=60)"
    )
    unseeded = "import numpy as np\n" + unseeded.replace(" pass", "")
    assert compare_source(unseeded).get_groups(DATA)[0].is_rankable
    forced = compare_source(unseeded, force=True)
    assert not forced.get_groups(DATA)[0].is_rankable and "≠" in forced.to_markdown()
    assert not compare_source(unseeded).get_groups(DATA)[0].is_rankable
    assert mvbench.verify("mvbench-results").failed
    compare_source(ACCURATE_SOURCE)
    assert compare_source(ACCURATE_SOURCE, force=True).get_groups(DATA)[0].is_rankable


def test_a_run_with_extra_clusters_is_unranked():
    source = "class Mine:\n    def fit_predict(self, views): return list(range(60))\n"
    results = compare_source(source, "mine.py:Mine,stubs.py:ByPosition")
    assert [group.is_rankable for group in results.get_groups(DATA)] == [False, True]
    assert "60 clusters, where 5" in repr(mvbench.verify("mvbench-results"))


def test_a_comparison_overrides_the_stored_purpose():
    def get_purposes():
        return {(r.method, r.dataset): r.purpose for r in Store("mvbench-results").read_runs()}

    mvbench.ablate("stubs.py:Nearest", DATA, vary={"scale": [1, 2]}, seeds=1)
    mvbench.compare("stubs.py:Nearest", DATA, seeds=1, missing=[0.2])
    assert get_purposes() == {
        ("stubs.py:Nearest", DATA): "comparison",
        ("stubs.py:Nearest:scale=2.0", DATA): "study",
        ("stubs.py:Nearest", "synthetic:missing=0.2:samples=60"): "rate",
    }
    assert mvbench.compare("stubs.py:Nearest:scale=2", DATA, seeds=1).runs[0].cached
    assert get_purposes()["stubs.py:Nearest:scale=2.0", DATA] == "comparison"
