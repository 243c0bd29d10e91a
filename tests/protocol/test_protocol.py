import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from sklearn import metrics

import mvbench
from mvbench.api.comparison import Comparison
from mvbench.data.views import Views
from mvbench.execution.local import LocalExecutor
from mvbench.execution.tasks import Limits, Task
from mvbench.protocol.label_free import LabelFreeScorer, compute_stability
from mvbench.protocol.metrics import compute_scores
from mvbench.store.record import Run, compress_labels
from mvbench.toolkit.devices import list_devices, resolve_device
from mvbench.toolkit.prepare import impute_mean, join, prepare

pytestmark = pytest.mark.usefixtures("stubs")


def test_scores_match_a_manual_calculation():
    scores = compute_scores(np.array([0, 0, 0, 1, 1, 1]), np.array([5, 5, 7, 7, 7, 9]))
    assert scores["acc"] == pytest.approx(4 / 6)
    assert scores["purity"] == pytest.approx(5 / 6)
    # Two pairs are true positives, of six same-class pairs and four same-cluster pairs.
    assert scores["f1"] == pytest.approx(2 * 2 / (6 + 4))


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1, max_size=30))
def test_scores_agree_with_scikit_learn(pairs):
    classes, clusters = np.array(pairs).T
    scores = compute_scores(classes, clusters)
    for name, mean in (("nmi", "geometric"), ("nmi_arithmetic", "arithmetic")):
        expected = metrics.normalized_mutual_info_score(classes, clusters, average_method=mean)
        assert scores[name] == pytest.approx(expected, abs=1e-9)
    assert scores["ari"] == pytest.approx(metrics.adjusted_rand_score(classes, clusters))


def test_label_compression_round_trips():
    labels = np.array([0, 255, 256, 70_000, 3])
    run = Run(method="m", dataset="d", seed=0, status="ok", labels=compress_labels(labels))
    assert run.predicted_labels().tolist() == labels.tolist()


def test_no_method_sees_the_labels(blobs):
    [run] = mvbench.compare("stubs.py:Spy", blobs, seeds=1).runs
    assert run.details == {"class_lists": 0, "threads": "1"}


def test_no_method_sees_the_row_order():
    labels = np.repeat([0, 1, 2], 100)
    views = Views.of([np.eye(300), np.ones((300, 2))], kinds=["graph", "real"])
    methods = "stubs.py:ByPosition,stubs.py:ByColumn,stubs.py:BySeededUnshuffle"
    results = mvbench.compare(methods, mvbench.Dataset(views=views, labels=labels), seeds=2)
    assert max(run.metrics["acc"] for run in results.runs) < 0.45


def test_outputs_are_in_dataset_row_order(blobs):
    results = mvbench.compare("stubs.py:Nearest", blobs, seeds=1, save_embeddings=True)
    [run] = results.runs
    assert compute_scores(blobs.labels, run.predicted_labels())["acc"] == 1
    assert np.allclose(results.embedding(run), join(prepare(blobs.views)), atol=1e-6)


def test_a_seed_gives_the_same_labels_from_python_and_the_command_line_at_any_jobs():
    methods, data = (
        "stubs.py:GlobalRandom,kmeans-concat,mscib:stage1=20:stage2=40",
        "synthetic:samples=120",
    )
    command = ["compare", "--methods", methods, "--datasets", data, "--seeds", "2", "--jobs", "2"]
    subprocess.run([sys.executable, "-m", "mvbench", *command, "--out", "other"], check=True)
    from_python = mvbench.compare(methods, data, seeds=[1, 0], jobs=1)
    from_cli = mvbench.compare(methods, data, seeds=[1, 0], out="other")
    assert all(run.cached for run in from_cli.runs) and not any(
        run.cached for run in from_python.runs
    )
    assert [run.labels for run in from_python.runs] == [run.labels for run in from_cli.runs]

    # Printing the stored comparison starts no worker, and imports neither torch nor sklearn.
    probe = (
        "import sys, subprocess; from mvbench.cli.main import main\n"
        "subprocess.Popen.__init__ = None\n"
        "try: main(sys.argv[1:])\n"
        "finally: assert not {'torch', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", probe, *command], check=True)


def test_singleb_is_the_best_single_view_and_is_not_ranked(blobs):
    noise = np.random.default_rng(1).normal(size=(60, 4))
    data = mvbench.Dataset(views=[noise, blobs.views[0]], labels=blobs.labels)
    results = mvbench.compare(
        "singleb,spectral-single:view=view2,stubs.py:ByPosition", data, seeds=2
    )
    oracle, single, _ = results.get_groups("data")
    assert oracle.get_values("acc") == single.get_values("acc")
    assert oracle.runs[0].details == {"view": "view2"}
    assert not oracle.is_rankable
    [row] = [line for line in results.to_markdown().splitlines() if "singleb †" in line]
    assert "**" not in row


def test_missing_and_noisy_views_produce_curves_and_flag_imputation(blobs):
    results = mvbench.compare("stubs.py:Nearest", blobs, seeds=1, missing=[0.5], noise=[0.2])
    assert results.datasets == ["blobs", "blobs:missing=0.5", "blobs:noisy_rows=0.2"]
    assert [run.marks for run in results.runs] == [[], ["mean-imputed"], []]
    assert [path.stem for path in results.figures if path.exists()] == ["missing", "noisy_rows"]


def test_an_imputed_row_is_the_prepared_mean():
    raw = 1000 + np.random.default_rng(0).normal(size=(9, 3)).astype(np.float32)
    present = np.array([[False, True], *[[True, True]] * 8])
    actual = impute_mean(prepare(Views.of([raw, raw], present=present)))[0]
    assert np.allclose(actual[0], prepare(Views.of([raw[1:]]))[0].mean(axis=0), atol=1e-6)


def test_data_without_labels_gets_label_free_scores(blobs):
    data = mvbench.Dataset(views=blobs.views)
    with pytest.raises(mvbench.InputError, match="--clusters"):
        mvbench.compare("stubs.py:Nearest", data)
    accurate, uninformed = mvbench.compare(
        "stubs.py:Nearest,stubs.py:ByPosition", data, clusters=3
    ).get_groups("data")
    assert accurate.runs[0].metrics.keys() == {"silhouette", "view_agreement", "stability"}
    assert accurate.get_mean("stability") == 1 and accurate.get_mean("view_agreement") > 0.9
    assert (
        abs(uninformed.get_mean("stability")) < 0.1
        and abs(uninformed.get_mean("view_agreement")) < 0.1
    )


def test_label_free_scores_agree_with_scikit_learn(blobs):
    expected = metrics.silhouette_score(join(prepare(blobs.views)), blobs.labels)
    assert LabelFreeScorer(blobs.views).score_labels(blobs.labels)["silhouette"] == pytest.approx(
        expected, abs=1e-4
    )
    shifted = np.roll(blobs.labels, 5)
    ari = metrics.adjusted_rand_score(blobs.labels, shifted)
    assert compute_stability([blobs.labels, blobs.labels, shifted]) == pytest.approx(
        [(1 + ari) / 2] * 2 + [ari]
    )


def test_the_number_of_clusters_can_be_estimated_for_any_method(blobs):
    results = mvbench.compare("stubs.py:Nearest", blobs, seeds=1, clusters="auto")
    assert (results.runs[0].clusters, results.runs[0].marks) == (3, ["estimated-clusters"])
    assert results.figures[0].exists()


def test_times_from_other_hardware_are_not_compared(blobs):
    results = mvbench.compare("stubs.py:Nearest,stubs.py:Nearest:scale=2", blobs, seeds=1)
    local, remote = results.runs
    remote = replace(
        remote, cpu_seconds=9, environment=replace(remote.environment, hardware="Abacus")
    )
    [table] = Comparison([local, remote], results.store).build_tables()
    assert [row[-2].emphasis for row in table.get_entries()[0]] == [None, None]
    assert "Abacus" in table.notes[-1]


def test_an_unavailable_dataset_is_skipped_only_in_a_suite(cli, monkeypatch):
    monkeypatch.delenv("MVBENCH_DATA", raising=False)
    command = ["compare", "--methods", "stubs.py:Nearest", "--seeds", 1, "--format", "json"]
    result = cli(*command, "--datasets", "melmoe-paper")
    statuses = {run["dataset"]: run["status"] for run in json.loads(result.stdout)["runs"]}
    assert (result.exit_code, statuses["handwritten-2v"], statuses["cora"]) == (0, "ok", "skipped")
    assert cli(*command, "--datasets", "cora").exit_code == 2
    empty_result = cli(*command, "--datasets", "extended")
    assert empty_result.exit_code == 2 and "None of the 8 datasets" in empty_result.stderr


def test_worker_count_is_limited_by_available_memory(blobs, monkeypatch):
    import psutil

    executor, tasks = LocalExecutor(Limits(), jobs=8), [Task(function="", views=blobs.views)]
    memory = psutil.virtual_memory()
    for free, n_workers in ((64e9, 8), (1.6e9, 3), (1e8, 1)):
        monkeypatch.setattr(
            psutil, "virtual_memory", lambda free=free: memory._replace(available=free)
        )
        assert executor.get_worker_count(tasks) == n_workers
    executor.close()


def test_device_names_resolve_to_available_devices(monkeypatch):
    import torch

    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert list_devices("auto") == list_devices("cuda") == ["cuda:0", "cuda:1"]
    with pytest.raises(mvbench.InputError, match="one of: cuda:0, cuda:1, cpu"):
        resolve_device("cuda:2")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (resolve_device("auto"), resolve_device("mps")) == ("cpu", "mps")
