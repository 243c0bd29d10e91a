"""`pack`, and the results that `verify` accepts and rejects."""

import gzip
import json
from dataclasses import replace as replace_fields
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import mvbench
from mvbench import InputError
from mvbench.results.table import Results
from mvbench.store import packs
from mvbench.store.record import compress_labels

from ..support.fake_runs import (
    load_cached,
    make_dataset_names,
    make_failed_run,
    make_fake_runs,
    write_store,
)

X, Y = make_dataset_names(2)


def write_pack(runs):
    path = Path("a.pack.json.gz")
    path.write_bytes(packs.encode_pack(runs))
    return path


@pytest.fixture
def runs():
    return make_fake_runs("a", X) + make_fake_runs("a", Y)


def test_pack_writes_one_verifiable_file_per_method(cli, runs, tmp_path):
    variant = make_fake_runs("a:x=1", X, seeds=1, history=[{"loss": 1.0}])
    store = write_store([*runs, *variant, *make_fake_runs("../B", X)], tmp_path / "store")
    assert cli("pack", store, "--to", "reports/results").exit_code == 0
    first, second = sorted(Path("reports/results").iterdir())
    assert packs.read_pack(first) == [*runs, replace(variant[0], history=[])]
    assert {run.method for run in packs.read_pack(second)} == {"../B"}
    result = cli("verify", "reports", "--format", "json")
    payload = json.loads(result.stdout)
    assert (result.exit_code, payload["outcome"], payload["rescored"]) == (0, "passed", 10)


def test_packs_are_deterministic_and_incremental_packing_is_lossless(runs):
    (single_pass,) = mvbench.pack(Results(runs), to="single_pass")
    mvbench.pack(Results(runs[:2:-1]), to="incremental")
    (incremental,) = mvbench.pack(Results(runs[:3]), to="incremental")
    assert incremental.read_bytes() == single_pass.read_bytes()


@pytest.mark.parametrize("metric", ["acc", "nmi", "ari", "nmi_arithmetic", "purity", "f1"])
def test_an_edited_score_fails(cli, runs, metric):
    content = json.loads(gzip.decompress(write_pack(runs).read_bytes()))
    content["runs"][4]["metrics"][metric] += 1e-4
    Path("edited.gz").write_bytes(gzip.compress(json.dumps(content).encode()))
    result = cli("verify", "edited.gz")
    assert result.exit_code == 1
    assert f"a on {Y}, seed 1: It claims {metric}" in result.stdout


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"data_checksum": "0" * 64}, "other data"),
        ({"protocol": 0}, "protocol"),
        ({"labels": b""}, "no predicted labels"),
        ({"labels": b"junk"}, "labels are corrupt"),
        ({"labels": compress_labels(np.zeros(59))}, "each of 60 samples"),
        ({"metrics": {"silhouette": 0.9}}, "exactly these scores"),
        ({"method": "singleb"}, "not marked"),
        ({"dataset": "absent", "metrics": {"acc": 1.5}}, "outside the range -1 to 1"),
    ],
)
def test_an_invalid_record_fails(runs, change, reason):
    (check,) = mvbench.verify(write_pack([replace(runs[0], **change)])).checks
    assert check.status == "failed"
    assert reason in check.reason


@pytest.mark.parametrize("indices", [[1, 2, 4, 5], [0, 2, 3, 5], [0, 1, 2, 3, 4], [0, 0, 1, 2]])
def test_a_missing_or_duplicate_seed_fails(runs, indices):
    verification = mvbench.verify(write_pack([runs[index] for index in indices]))
    assert verification.failed
    assert "not 0 to 2" in verification.errors[0]


@pytest.mark.parametrize(("index", "passes"), [(3, True), (4, False)])
def test_a_study_may_have_fewer_seeds_if_contiguous(runs, index, passes):
    study = replace(runs[index], purpose="study")
    assert mvbench.verify(write_pack([*runs[:3], study])).passed == passes


def test_a_submission_cannot_replace_another_methods_results(runs):
    write_pack(runs)
    Path("b.pack.json.gz").write_bytes(
        packs.encode_pack(make_fake_runs("b", X) + make_fake_runs("a", X, 0.1))
    )
    assert mvbench.verify(".").errors == [
        "b.pack.json.gz holds more than one method: a, b.",
        "a.pack.json.gz and b.pack.json.gz both hold a.",
    ]


def test_a_recorded_failed_seed_passes_verification(runs):
    assert mvbench.verify(write_pack([make_failed_run(runs[0]), *runs[1:]])).passed


def test_absent_data_is_unchecked_and_a_path_in_results_is_not_opened(cli, monkeypatch):
    np.savez("mine.npz", a=np.eye(3))
    monkeypatch.setattr("mvbench.registry.datasets.read_path", pytest.fail)
    path = write_pack(make_fake_runs("a", X, dataset="mine.npz"))
    verification = mvbench.verify(path)
    assert verification.outcome == "unchecked" and not verification.passed
    assert verification.counts["unchecked"] == 3
    result = cli("verify", path)
    assert (result.exit_code, "passed" in result.stdout) == (0, False)
    assert cli("verify", path, "--strict").exit_code == 1


def test_user_data_and_its_variants_are_verified(cli):
    path = write_pack(
        make_fake_runs("a", X, dataset="mine")
        + make_fake_runs("a", f"{X}:missing=0.2", dataset="mine:missing=0.2")
    )
    assert mvbench.verify(path, data={"mine": load_cached(X)}).passed
    assert cli("verify", path, "--strict", "--data", f"./mine/={X}").exit_code == 0
    assert cli("verify", path, "--data", f"mine={Y}").exit_code == 1
    assert "Did you mean 'mine'" in cli("verify", path, "--data", f"mien={X}").stderr


def test_unlabelled_data_is_rescored_and_ranked_by_internal_metrics():
    data = replace_fields(load_cached(X), labels=None, name="mine")
    mvbench.compare("kmeans-concat,cca", data, seeds=2, clusters=4, jobs=1)
    assert mvbench.verify("mvbench-results", data={"mine": data}).passed
    report = mvbench.report("mvbench-results", site="site", data={"mine": data})
    (ranking_table,) = report.leaderboard.ranking_tables
    assert ranking_table.metrics == ["silhouette", "view_agreement", "stability"]
    assert len(ranking_table.rankings["stability"].standings) == 2
    assert "--clusters 4" in report.markdown.read_text(encoding="utf-8")


def test_a_path_with_an_equals_sign_is_a_path(cli):
    data = load_cached(X)
    Path("k=5").mkdir()
    np.savez("k=5/data.npz", a=data.views[0], b=data.views[1], labels=data.labels)
    path = write_pack(make_fake_runs("a", "k=5/data.npz"))
    assert cli("verify", path, "--strict", "--data", "k=5/data.npz").exit_code == 0


def test_code_referenced_by_results_is_not_executed():
    Path("mine.py").write_text("open('executed', 'w')\nclass Mine: pass\n")
    path = write_pack(make_fake_runs("mine.py:Mine", X) + make_fake_runs("mine:Mine", X))
    verification = mvbench.verify(path, rerun=6)
    assert verification.counts["rescored"] == 6
    assert "No run could be refitted" in verification.errors[-1]
    with pytest.raises(InputError, match="No run could be refitted"):
        mvbench.report(path, site="site", rerun=6)
    assert not Path("executed").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"plain", "not a valid pack"),
        (gzip.compress(b'{"mvbench_pack": 1, "runs": []}')[:-6], "not a valid pack"),
        (gzip.compress(b'{"mvbench_pack": 1, "runs": [{}]}'), "not a valid pack"),
        (gzip.compress(b'{"mvbench_pack": 1, "x": ' + b"[" * 100_000), "not a valid pack"),
        (gzip.compress(b'{"mvbench_pack": 4, "runs": 0}'), "version 4"),
        (gzip.compress(b" " * 2**21), "more than 1 MB"),
    ],
    ids=range(6),
)
def test_an_unreadable_pack_raises_input_error(content, message, monkeypatch):
    monkeypatch.setattr(packs, "MAX_BYTES", 2**20)
    Path("pack").write_bytes(content)
    with pytest.raises(InputError, match=message):
        mvbench.verify("pack")


def test_a_corrupt_store_fails_and_is_not_packed(cli, runs, tmp_path):
    store = write_store(runs, tmp_path / "store")
    (store / "runs" / "truncated.json").write_text("{")
    assert cli("verify", store).exit_code == 1
    assert cli("pack", store, "--to", "packs").exit_code == 2


def test_missing_results_exit_with_status_2(cli):
    assert cli("verify", ".").exit_code == cli("verify", "nowhere").exit_code == 2
