import json
from pathlib import Path

import psutil
import pytest

import mvbench
from mvbench.store.directory import Store

pytestmark = pytest.mark.usefixtures("stubs")


@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ("raise", "failed", "RuntimeError: singular"),
        ("exit", "failed", "SystemExit: 3"),
        ("hard-exit", "failed", "exited with status 0"),
        ("crash", "failed", "SIGSEGV"),
        ("hang", "timeout", "after 2 s"),
        ("leak", "out-of-memory", "300 MB"),
        ("child-leaks", "out-of-memory", "300 MB"),
        ("allocate", "out-of-memory", "Unable to allocate"),
        ("shape", "failed", "each of 60 samples, not the shape (59,)"),
        ("none", "failed", "not None"),
        ("nan", "failed", "NaN"),
        ("fractions", "failed", "Expected integer cluster ids, but labels["),
    ],
)
def test_a_failure_affects_only_its_run(blobs, fault, status, cause):
    timeout = 2 if fault == "hang" else 60
    results = mvbench.compare(
        f"stubs.py:Faulty:fault={fault}",
        blobs,
        seeds=2,
        jobs=1,
        timeout=timeout,
        max_memory="300MB",
    )
    first, second = results.runs
    assert (first.status, second.status) == (status, "ok")
    assert cause in first.error
    assert sorted(run.status for run in Store("mvbench-results").read_runs()) == sorted(
        [status, "ok"]
    )
    if fault in ("hang", "child-leaks"):
        assert not psutil.pid_exists(int(Path("child.pid").read_text()))


def test_low_system_memory_stops_a_run_without_a_limit(blobs, monkeypatch):
    memory = psutil.virtual_memory()
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory._replace(available=10**8))
    [run] = mvbench.compare("stubs.py:Faulty:fault=leak", blobs, seeds=1).runs
    assert run.status == "out-of-memory"


def test_printing_goes_to_a_log(blobs, capfd):
    results = mvbench.compare("stubs.py:Faulty:fault=print", blobs, seeds=1, progress=False)
    assert capfd.readouterr() == ("", "")
    assert results.store.get_log_path(results.runs[0]).read_text() == "epoch 1\nnative noise\n"


def test_input_mutation_and_monkeypatching_are_isolated(blobs, stubs):
    Path("other.py").write_bytes(stubs.read_bytes())
    before = blobs.views[0].copy()
    methods = "stubs.py:Faulty:fault=mutate,stubs.py:Nearest"
    assert {run.metrics["acc"] for run in mvbench.compare(methods, blobs, jobs=1).runs} == {1}
    assert (blobs.views[0] == before).all()
    methods = "other.py:Faulty:fault=patch,stubs.py:Nearest"
    assert not mvbench.compare(methods, blobs, seeds=1, jobs=1, force=True).failed_runs


def test_peak_memory_is_measured_per_run(blobs):
    large_run, small_run = mvbench.compare(
        "stubs.py:Faulty:fault=peak", blobs, seeds=2, jobs=1
    ).runs
    assert large_run.peak_memory_mb == pytest.approx(200, abs=20)
    assert small_run.peak_memory_mb < 20


def test_a_group_with_failed_seeds_is_listed_but_not_ranked(cli):
    methods = "stubs.py:Faulty:below=3,stubs.py:ByPosition,stubs.py:Nearest"
    result = cli("compare", "--methods", methods, "--datasets", "synthetic:samples=99")
    [row] = [line for line in result.stdout.splitlines() if "3 of 5 failed" in line]
    assert result.exit_code == 1
    assert "*" not in row and "±" not in row
    assert "singular [bold]matrix" in result.stdout
    assert "traceback of stubs.py:Faulty" in result.stderr


def test_a_crash_on_import_does_not_affect_other_methods(cli):
    Path("bad.py").write_text("import os\nos.abort()\n")
    methods = "bad.py:Gone,stubs.py:Nearest"
    result = cli("compare", "--methods", methods, "--seeds", 1, "--format", "json")
    statuses = {run["method"]: run["status"] for run in json.loads(result.stdout)["runs"]}
    assert statuses == {"bad.py:Gone": "failed", "stubs.py:Nearest": "ok"}


@pytest.mark.parametrize(
    ("limit", "reason"),
    [("min_views=3", "at least 3 views"), ("max_views=1", "most 1"), ("max_samples=59", "most 59")],
)
def test_data_outside_declared_limits_is_skipped(blobs, install, limit, reason):
    install(
        f"limited_{limit[:-2].strip('=')}",
        "from mvbench import MethodSpec, hookimpl\n@hookimpl\ndef mvbench_register(register):\n"
        f"    register(MethodSpec(name='limited', target='stubs:Faulty', {limit}))\n",
    )
    results = mvbench.compare("limited", blobs, seeds=1)
    assert results.runs[0].status == "skipped" and reason in results.runs[0].error
    assert not results.failed_runs
