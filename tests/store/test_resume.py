import errno
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import mvbench
from mvbench.store.directory import Store

pytestmark = pytest.mark.usefixtures("stubs")
COMMAND = [sys.executable, "-m", "mvbench", "compare", "--datasets", "synthetic:samples=99"]


def get_cached_flags(results):
    return [run.cached for run in results.runs]


def read_labels(store):
    return {run.seed: run.labels for run in Store(store).read_runs()}


def start_command(*arguments):
    Path("tmp").mkdir(exist_ok=True)
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs ignore Ctrl-C, and child processes inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        env=os.environ | {"TMPDIR": str(Path("tmp").resolve())},
    )


def wait_for_no_workers():
    def list_workers():
        lines = (" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
        return [line for line in lines if str(Path("tmp").resolve()) in line]

    deadline = time.monotonic() + 20
    while list_workers() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not list_workers()


def test_only_uncached_runs_are_fitted(blobs):
    assert get_cached_flags(mvbench.compare("stubs.py:Nearest", blobs, seeds=2)) == [False, False]
    results = mvbench.compare("stubs.py:Nearest,stubs.py:ByPosition", blobs, seeds=3)
    assert get_cached_flags(results) == [True, True, False, False, False, False]
    assert get_cached_flags(mvbench.compare("stubs.py:Nearest", blobs, seeds=1, force=True)) == [
        False
    ]


def test_the_key_fills_in_defaults_and_ignores_their_order(blobs):
    mvbench.compare("stubs.py:Nearest,stubs.py:Nearest:scale=2:pause=0.01", blobs, seeds=1)
    methods = (
        "stubs.py:Nearest:scale=1,stubs.py:Nearest:pause=0.01:scale=2,stubs.py:Nearest:scale=3"
    )
    results = mvbench.compare(methods, blobs, seeds=1)
    assert get_cached_flags(results) == [True, True, False]
    assert results.methods == methods.split(",")


def test_other_data_threads_clusters_or_libraries_rerun(blobs):
    [first] = mvbench.compare("stubs.py:Nearest", blobs, seeds=1).runs
    views = [blobs.views[0].copy(), blobs.views[1]]
    views[0][7, 1] += 1e-6
    edited = mvbench.Dataset(name="blobs", views=views, labels=blobs.labels)
    relabelled = mvbench.Dataset(name="blobs", views=blobs.views, labels=np.roll(blobs.labels, 1))
    assert get_cached_flags(mvbench.compare("stubs.py:Nearest", edited, seeds=1)) == [False]
    assert get_cached_flags(mvbench.compare("stubs.py:Nearest", relabelled, seeds=1)) == [False]
    assert get_cached_flags(mvbench.compare("stubs.py:Nearest", blobs, seeds=1, threads=2)) == [
        False
    ]
    assert get_cached_flags(mvbench.compare("stubs.py:Nearest", blobs, seeds=1, clusters=4)) == [
        False
    ]

    from msgspec.structs import replace

    from mvbench.store.keys import assign_key

    assert {"numpy", "scipy", "scikit-learn", "torch"} <= first.environment.versions.keys()
    for change in ({"versions": {"numpy": "0"}}, {"device": "cuda"}):
        assert assign_key(replace(first, environment=replace(first.environment, **change))) != first
    assert assign_key(replace(first, protocol=0)).key != first.key


def test_editing_a_method_or_what_it_imports_reruns_it(blobs):
    Path("mine.py").write_text("from stubs import Nearest\nclass Mine(Nearest): pass\n")
    mvbench.compare("mine.py:Mine", blobs, seeds=1)
    Path("unrelated.py").write_text("x = 1\n")
    assert get_cached_flags(mvbench.compare("mine.py:Mine", blobs, seeds=1)) == [True]
    for name in ("mine.py", "stubs.py"):
        Path(name).write_text(Path(name).read_text() + "\nedited = True\n")
        assert get_cached_flags(mvbench.compare("mine.py:Mine", blobs, seeds=1)) == [False]


def test_failed_runs_are_retried(blobs):
    Path("broken").touch()
    assert mvbench.compare("stubs.py:Faulty:fault=flag", blobs, seeds=2).failed_runs
    Path("broken").unlink()
    results = mvbench.compare("stubs.py:Faulty:fault=flag", blobs, seeds=2)
    assert not results.failed_runs and get_cached_flags(results) == [False, True]


@pytest.mark.parametrize("corrupt", [lambda text: text[:99], lambda text: "", lambda text: "[]"])
def test_a_corrupt_record_is_logged_and_refitted(blobs, caplog, corrupt):
    first = mvbench.compare("stubs.py:Nearest", blobs, seeds=2).runs[0]
    path = Path(f"mvbench-results/runs/{first.key}.json")
    path.write_text(corrupt(path.read_text()))
    assert get_cached_flags(mvbench.compare("stubs.py:Nearest", blobs, seeds=2)) == [False, True]
    assert path.name in caplog.text


def test_a_full_disk_loses_nothing(blobs, monkeypatch):
    mvbench.compare("stubs.py:Nearest", blobs, seeds=2)

    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(mvbench.InputError, match="No space left"):
        patch.setattr(os, "fsync", raise_disk_full)
        mvbench.compare("stubs.py:Nearest", blobs, seeds=4, force=True)
    assert len(list(Path("mvbench-results/runs").iterdir())) == 2
    assert get_cached_flags(mvbench.compare("stubs.py:Nearest", blobs, seeds=3)) == [
        True,
        True,
        False,
    ]


def test_twenty_kills_lose_no_finished_run():
    arguments = ["--methods", "stubs.py:Nearest:pause=0.03", "--seeds", 150, "--jobs", 2]
    rng, previous = random.Random(0), {}
    for _ in range(20):
        process, reported = start_command(*arguments), set()
        # Half of the kills occur during start-up, and half after a run has finished.
        if rng.random() < 0.5:
            process.stderr.readline()
            reported.add(int(process.stderr.readline().partition("seed ")[2].partition(":")[0]))
            time.sleep(rng.uniform(0, 0.08))
        else:
            time.sleep(rng.uniform(0, 0.8))
        process.kill()
        process.communicate()
        store = Store("mvbench-results")
        current = {run.seed: run.finished for run in store.read_runs()}
        assert (
            not store.read_errors
            and previous.items() <= current.items()
            and reported <= current.keys()
        )
        previous = current
    wait_for_no_workers()
    assert 0 < len(previous) < 150
    for process in (start_command(*arguments), start_command(*arguments, "--out", "uninterrupted")):
        process.communicate()
        assert process.returncode == 0
    assert len(read_labels("uninterrupted")) == 150
    assert read_labels("mvbench-results") == read_labels("uninterrupted")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_the_command_ends_a_hung_worker_and_its_child(signal_number):
    process = start_command("--methods", "stubs.py:Faulty:fault=hang", "--seeds", 2, "--jobs", 2)
    assert "Fitting" in process.stderr.readline() and "seed 1" in process.stderr.readline()
    while not Path("child.pid").exists():
        time.sleep(0.05)
    process.send_signal(signal_number)
    assert "Traceback" not in process.communicate()[1]
    wait_for_no_workers()
    assert not psutil.pid_exists(int(Path("child.pid").read_text()))
    assert not list(Path("tmp").glob("mvbench-*"))
    assert list(read_labels("mvbench-results")) == [1]


def test_two_commands_share_a_store():
    arguments = ["--methods", "stubs.py:Nearest", "--seeds", 30, "--format", "json"]
    outputs = [
        json.loads(p.communicate()[0])
        for p in [start_command(*arguments), start_command(*arguments)]
    ]
    first, second = ([run["metrics"] for run in output["runs"]] for output in outputs)
    store = Store("mvbench-results")
    assert first == second and len(store.read_runs()) == 30 and not store.read_errors


def test_a_store_of_format_1_loads_completely():
    store = Store(Path(__file__).with_name("store-format-1"))
    runs = {run.status: run for run in store.read_runs()}
    assert not store.read_errors and runs.keys() == {"ok", "failed"}
    assert runs["failed"].error == "RuntimeError: singular [bold]matrix"
    assert np.bincount(runs["ok"].predicted_labels()).tolist() == [20, 20, 20]
    assert runs["ok"].metrics["acc"] == 1 and runs["ok"].settings["fault"] == "raise"
    assert store.load_embeddings(runs["ok"])["embedding"].shape == (60, 9)


@pytest.mark.parametrize("name", ["mine", "random", "my-method.v2"])
def test_a_quick_edit_of_the_same_length_takes_effect(blobs, name, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    path, now = Path(f"{name}.py"), time.time() + 60
    for clusters in (2, 3):
        path.write_text(
            "class Mine:\n    def fit_predict(self, views):\n"
            f"        return [row % {clusters} for row in range(60)]\n"
        )
        os.utime(path, (now, now))
        [run] = mvbench.compare(f"{name}.py:Mine", blobs, seeds=1).runs
        assert len(set(run.predicted_labels())) == clusters
