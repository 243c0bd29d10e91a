import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

import mvbench
from mvbench.execution import upload
from mvbench.store.directory import Store

from ..support.local_methods import READERS, get_value_and_cached, write_file, write_method

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers on loopback, one under a nanny, in a separate directory."""
    worker_directory = tmp_path / "elsewhere"
    worker_directory.mkdir()
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--nthreads", "1"]
    commands = [["scheduler", "--port", "0"], [*worker, "--no-nanny"], worker]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *command, *loopback, "--scheduler-file", "address.json"],
            cwd=worker_directory,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"TMPDIR": str(worker_directory)},
        )
        for command in commands
    ]
    try:
        with distributed.Client(
            scheduler_file=str(worker_directory / "address.json"), timeout=60
        ) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, processes[1]
    finally:
        for process in processes:
            for child in psutil.Process(process.pid).children() if process.poll() is None else ():
                child.kill()
            process.kill()
            process.wait()


def test_dask_matches_local_runs_after_a_worker_is_killed(cluster, blobs, stubs, cli):
    client, worker_process = cluster

    def kill_mid_run():
        while not list(Path("mvbench-results").glob("runs/*.json")):
            time.sleep(0.02)
        time.sleep(0.1)
        worker_process.kill()

    threading.Thread(target=kill_mid_run, daemon=True).start()
    remote = mvbench.compare("stubs.py:Nearest:pause=0.3", blobs, seeds=8, scheduler=client)
    local = mvbench.compare("stubs.py:Nearest:pause=0.3", blobs, seeds=8, out="local")
    assert worker_process.poll() is not None
    assert [(r.key, r.labels) for r in remote.runs] == [(r.key, r.labels) for r in local.runs]

    command = ["compare", "--methods", "stubs.py:Faulty:fault=hang", "--seeds", 2, "--timeout", 2]
    command += ["--datasets", "synthetic:samples=99", "--scheduler", client.scheduler.address]
    result = cli(*command, "--out", "hung")
    assert result.exit_code == 1
    assert sorted(run.status for run in Store("hung").read_runs()) == ["ok", "timeout"]

    # Only the worker under the nanny is left, and the nanny sets this variable itself.
    write_method("import os", "value = os.environ['MALLOC_TRIM_THRESHOLD_']")
    assert get_value_and_cached(blobs, scheduler=client) == (str(2**30), False)


def test_uploaded_files_give_the_runs_of_a_local_fit(cluster, blobs):
    client, _ = cluster
    for path, module_code, fit_code in READERS.values():
        # Only a file outside the method's directory that the fit reads needs a declaration.
        is_declared = fit_code and not path.startswith("a/")
        write_method(module_code, fit_code, f"depends_on = ['../{path}']" if is_declared else "")
        write_file(path, "value = 4")
        assert get_value_and_cached(blobs, scheduler=client) == (4, False)
        assert get_value_and_cached(blobs) == (4, True)


def test_reading_a_file_that_was_not_uploaded_fails_the_run(cluster, blobs, monkeypatch):
    client, _ = cluster
    monkeypatch.setattr(upload, "MAX_DIRECTORY_BYTES", 1000)
    write_file("a/large.txt", "4" * 1001)
    write_file("config.txt", "4")
    write_file(".hidden/value", "4")
    write_file(".hidden/far.py", "value = 4")
    module_code = "from contextlib import suppress; sys.path.append(str(HERE.parent / '.hidden'))"
    # Each of these keeps the default value, without an error, if its file is missing.
    fit_codes = {
        "a/large.txt": "with suppress(OSError): value = int((HERE / 'large.txt').read_text()[0])",
        "config.txt": "if Path('config.txt').exists(): value = int(open('config.txt').read() or 0)",
        ".hidden/value": "with suppress(OSError): value = int(open('.hidden/value').read())",
        ".hidden/far.py": "with suppress(ImportError): from far import value",
    }
    for path, fit_code in fit_codes.items():
        write_method(module_code, f"value = 0\n        {fit_code}")
        [run] = mvbench.compare("a/mine.py:Mine", blobs, seeds=1, scheduler=client).runs
        assert run.status == "failed" and f"lacks {Path(path).resolve()}." in run.error
        assert get_value_and_cached(blobs) == (4, False)


def test_an_uploaded_program_keeps_its_executable_mode(cluster, blobs):
    write_file("a/train.sh", '#!/bin/sh\nseq 60 > "$2"\n')
    Path("a/train.sh").chmod(0o755)
    write_file(
        "a/program.toml",
        'command = ["train.sh", "{views}", "{labels}"]\n'
        'files = ["train.sh"]\nviews = "npz"\nlabels = "txt"\n',
    )
    [run] = mvbench.compare("a/program.toml", blobs, seeds=1, scheduler=cluster[0]).runs
    assert run.error is None and len(set(run.predicted_labels())) == 60
