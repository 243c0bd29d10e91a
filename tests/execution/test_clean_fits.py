"""Each fit starts from the same state, and its measured cost includes only its own work."""

import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

import mvbench
from mvbench.execution import memory
from mvbench.execution.pool import Pool
from mvbench.execution.tasks import Limits, Task

LEAKY = """
import os, random
import numpy as np
{module_code}
fits, draw = [], random.random()
open("imports", "a").write("x")
class Leaky:
    def fit_predict(self, views):
        fits.append(1)
        self.details_ = dict(
            fits=len(fits), draw=draw, directory=os.getcwd(), patched=hasattr(np, "patch"),
            variable=os.environ.get("LEAKED"), expression={expression},
        )
        os.chdir("/")
        np.patch = os.environ["LEAKED"] = "set"
        return np.arange(60) % 3
"""


@pytest.mark.parametrize(
    ("module_code", "expression", "import_count"),
    [
        ("", "0", 1),
        ("file = open(__file__)", "file.read()", 3),
        (
            "from concurrent.futures import *; p = ThreadPoolExecutor(1); p.submit(int)",
            "p.submit(int).result()",
            3,
        ),
    ],
    ids=["fork-safe", "open file", "thread"],
)
def test_no_state_persists_between_seeds(blobs, module_code, expression, import_count):
    Path("leaky.py").write_text(LEAKY.format(module_code=module_code, expression=expression))
    runs = mvbench.compare("leaky.py:Leaky", blobs, seeds=3, jobs=1, timeout=30).runs
    assert runs[0].details == runs[1].details == runs[2].details
    assert (runs[0].details["fits"], runs[0].details["directory"]) == (1, str(Path.cwd()))
    # One import serves all tasks if forking is safe. Otherwise each fit and the description import.
    assert len(Path("imports").read_text()) == import_count + (import_count > 1)


def test_late_imports_are_measured_only_for_user_code(blobs, monkeypatch):
    slow_source = "import time\nbuffer = b'x' * 100_000_000\ntime.sleep(1.5)\n"
    Path("site-packages").mkdir()
    Path("site-packages/library.py").write_text(slow_source)
    Path("helper.py").write_text(slow_source)
    monkeypatch.syspath_prepend(Path("site-packages").absolute())
    Path("late.py").write_text(
        "class Late:\n    def __init__(self, name=''): self.name = name\n"
        "    def fit_predict(self, views):\n        __import__(self.name)\n"
        "        return [0] * 60\n"
    )
    [library_run] = mvbench.compare("late.py:Late:name=library", blobs, seeds=1, timeout=1).runs
    [user_run] = mvbench.compare("late.py:Late:name=helper", blobs, seeds=1).runs
    assert library_run.status == "ok" and library_run.fit_seconds < 1 < user_run.fit_seconds
    assert library_run.peak_memory_mb < 20 < 90 < user_run.peak_memory_mb


def test_torch_imported_in_a_fit_is_seeded_and_not_measured(blobs):
    Path("late.py").write_text(
        "class Late:\n    def fit_predict(self, views):\n        import torch\n"
        "        torch.optim.Adam([torch.zeros(1, requires_grad=True)])\n"
        "        self.details_ = {'seed': torch.initial_seed()}\n        return [0] * 60\n"
    )
    runs = mvbench.compare("late.py:Late", blobs, seeds=[7, 8], jobs=1).runs
    assert [run.details["seed"] for run in runs] == [7, 8]
    assert max(run.peak_memory_mb for run in runs) < 20


def test_a_non_forkable_task_runs_in_a_new_process():
    pool = Pool(Limits())
    try:
        task = Task(function="builtins:id", may_fork=False)
        assert [pool.run_task(task).status for _ in range(2)] == ["ok", "ok"]
    finally:
        pool.close()


@pytest.mark.parametrize(
    ("membership", "directory", "files"),
    [
        ("0::/jobs/mine", "jobs", ("memory.max", "memory.current", "inactive_file")),
        ("0::/outside/the/container", "", ("memory.max", "memory.current", "inactive_file")),
        (
            "5:cpu:/\n4:memory:/job",
            "memory/job",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_available_memory_is_the_minimum_over_cgroups(monkeypatch, membership, directory, files):
    monkeypatch.setattr(memory, "CGROUP_ROOT", Path("groups"))
    monkeypatch.setattr(memory, "CGROUP_FILE", Path("membership"))
    Path("membership").write_text(membership)
    Path("groups/jobs/mine").mkdir(parents=True)
    Path("groups/jobs/mine/memory.max").write_text("max\n")
    (group := Path("groups", directory)).mkdir(parents=True, exist_ok=True)
    (group / files[0]).write_text("1000\n")
    (group / files[1]).write_text("900\n")
    (group / "memory.stat").write_text(f"anon 5\n{files[2]} 300\n")
    assert memory.get_available_bytes() == 400


def test_a_name_outside_ascii_works_under_an_ascii_locale(stubs):
    stubs.rename("größe.py")
    ascii_only = {"LC_ALL": "POSIX", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "mvbench", "compare", "--methods", "größe.py:Nearest"]
    command += ["--datasets", "synthetic:samples=60", "--seeds", "2"]
    result = subprocess.run(command, env=os.environ | ascii_only, capture_output=True, check=True)
    assert "größe.py:Nearest" in result.stdout.decode() and "±" in result.stdout.decode()


def test_each_gpu_runs_one_fit_at_a_time(blobs):
    """Two devices are mocked, so that the test needs no GPU."""
    Path("spread.py").write_text(
        "import time\nfrom mvbench.toolkit import devices\n"
        "devices.list_devices = lambda name: ['first', 'second']\n"
        "devices.initialise_device = devices.synchronise_device = lambda device: None\n"
        "class Spread:\n    def __init__(self, device): self.device = device\n"
        "    def fit_predict(self, views):\n        start = time.time(); time.sleep(0.3)\n"
        "        self.details_ = {self.device: [start, time.time()]}\n        return [0] * 60\n"
    )
    runs = mvbench.compare("spread.py:Spread", blobs, seeds=6, jobs=4).runs
    spans = [sorted(r.details[d] for r in runs if d in r.details) for d in ("first", "second")]
    assert all(spans) and all(
        a[1] <= b[0] for device_spans in spans for a, b in pairwise(device_spans)
    )


def test_an_annotation_may_use_a_name_that_only_the_type_checker_imports(blobs):
    Path("annotated.py").write_text(
        "class Annotated:\n    def __init__(self, width: Undefined = 1): self.width = width\n"
        "    def fit_predict(self, views): return [row % self.width for row in range(60)]\n"
    )
    [run] = mvbench.compare("annotated.py:Annotated:width=3", blobs, seeds=1).runs
    assert len(set(run.predicted_labels())) == 3


def test_the_import_hook_restores_the_module_loader(blobs):
    Path("loader.py").write_text(
        "class Loader:\n    def fit_predict(self, views):\n        import wave\n"
        "        self.details_ = {'loader': type(wave.__spec__.loader).__name__}\n"
        "        return [0] * 60\n"
    )
    [run] = mvbench.compare("loader.py:Loader", blobs, seeds=1).runs
    assert run.details == {"loader": "SourceFileLoader"}
