"""A stored run is reused exactly while all files that it read are unchanged."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import mvbench
from mvbench.execution.tracing import TRACED_HARNESS_PATHS
from mvbench.leaderboard.entries import find_version_mismatch
from mvbench.toolkit import file_listing

from ..support.local_methods import METHOD, READERS, get_value_and_cached, write_file, write_method

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("reader", READERS)
def test_editing_a_dependency_refits_and_reverting_hits_the_cache(blobs, reader):
    path, module_code, fit_code = READERS[reader]
    write_method(module_code, fit_code)
    for value, cached in ((1, False), (1, True), (2, False), (1, True)):
        write_file(path, f"value = {value}")
        write_file("elsewhere/unread.toml", f"{value} {cached}")
        assert get_value_and_cached(blobs) == (value, cached)


def test_package_data_is_a_dependency(blobs, monkeypatch):
    fit_code = "value = json.loads((HERE / 'value.json').read_text())"
    write_file(
        "site-packages/kit/__init__.py",
        METHOD.format(module_code="", fit_code=fit_code, attribute=""),
    )
    monkeypatch.syspath_prepend("site-packages")
    for value in (1, 2):
        write_file("site-packages/kit/value.json", str(value))
        assert get_value_and_cached(blobs, "kit:Mine") == (value, False)


def test_a_shadowing_module_invalidates_the_cache(blobs, monkeypatch):
    write_method("from far import value")
    for value in (1, 2):
        write_file(f"lib{value}/far.py", f"value = {value}")
        monkeypatch.syspath_prepend(Path(f"lib{value}").absolute())
        assert get_value_and_cached(blobs) == (value, False)


def test_declared_paths_are_dependencies_even_if_unopened(blobs):
    fit_code = "value = sum(path.stat().st_size for path in HERE.glob('weights/*'))"
    write_method(fit_code=fit_code, attribute="depends_on = ['weights']")
    assert get_value_and_cached(blobs) == (0, False)
    write_file("a/weights/first", "123")
    assert [get_value_and_cached(blobs), get_value_and_cached(blobs)] == [(3, False), (3, True)]


def test_creating_a_missing_dependency_invalidates_the_cache(blobs):
    fit_code = "try: value = open('x').read()\n        except OSError: value = None"
    write_method(fit_code=fit_code)
    assert get_value_and_cached(blobs) == (None, False)
    write_file("x", "here")
    assert get_value_and_cached(blobs) == ("here", False)


def test_a_file_written_by_the_fit_is_not_a_dependency(blobs):
    write_method(
        "import os", "Path('t').write_text(str(os.getpid())); value = len(open('t').read(1))"
    )
    assert get_value_and_cached(blobs) == (1, False)
    write_file("t", "another")
    assert get_value_and_cached(blobs) == (1, True)


def test_only_imported_toolkit_modules_are_dependencies():
    shutil.copytree(ROOT / "mvbench", "copy/mvbench", ignore=shutil.ignore_patterns("site"))
    path = os.pathsep.join([str(Path("copy").absolute()), *sys.path])
    command = [sys.executable, "-m", "mvbench", "compare", "--methods", "kmeans-concat"]
    command += ["--datasets", "synthetic:samples=60", "--seeds", "1", "--format", "json"]

    def is_cached_after_editing(*names):
        for name in names:
            with Path("copy/mvbench", name).open("a") as file:
                file.write("# edited\n")
        result = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True)
        return json.loads(result.stdout)["runs"][0]["cached"]

    assert not is_cached_after_editing()
    assert is_cached_after_editing("toolkit/nn/training.py", "toolkit/cca.py", "render/text.py")
    assert not is_cached_after_editing("toolkit/kmeans.py")


@pytest.mark.parametrize("name", TRACED_HARNESS_PATHS)
def test_every_traced_harness_path_exists(name):
    assert (ROOT / "mvbench" / name).exists()


def test_dependency_names_are_machine_independent(blobs):
    [run] = mvbench.compare("cca", blobs, seeds=1).runs
    expected = {
        "mvbench/toolkit/prepare.py",
        "mvbench/data/matrix.py",
        "mvbench/data/corruption.py",
    }
    assert {"mvbench_baselines/cca/method.py", *expected} <= run.files.keys()
    assert {name.partition("/")[0] for name in run.files} == {"mvbench", "mvbench_baselines"}


def write_weights(path, value, size=1):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["weights"] = np.full(size, value)


@pytest.mark.parametrize(
    ("name", "size", "method"),
    [("model.h5", 1, "a/mine.py:Mine"), ("weights/model.h5", 100_000, "mine:Mine")],
)
def test_weights_that_native_code_opens_are_dependencies(blobs, monkeypatch, name, size, method):
    write_method("import h5py", f"value = int(h5py.File(HERE / '{name}')['weights'][0])")
    if method == "mine:Mine":
        monkeypatch.syspath_prepend(Path("a").absolute())
    for value in (1, 2):
        write_weights(f"a/{name}", value, size)
        assert [get_value_and_cached(blobs, method), get_value_and_cached(blobs, method)] == [
            (value, False),
            (value, True),
        ]


def test_weights_beside_a_scripts_class_are_dependencies():
    source = METHOD.format(
        module_code="import h5py, mvbench",
        fit_code="value = int(h5py.File(HERE / 'model.h5')['weights'][0])",
        attribute="",
    )
    call = "print(mvbench.compare(Mine, 'synthetic:samples=60', seeds=1).runs[0].details['value'])"
    write_file("a/script.py", source + call)
    for value in (1, 2):
        write_weights("a/model.h5", value)
        assert int(subprocess.check_output([sys.executable, "a/script.py"])) == value


@pytest.mark.parametrize("name", ["unread.toml", "unread.py"])
def test_an_adjacent_file_counts_and_its_name_is_not_recorded(blobs, name):
    write_method("value = 0")
    for content, cached in (("1", False), ("1", True), ("2", False), ("1", True)):
        write_file(f"a/{name}", content)
        assert get_value_and_cached(blobs) == (0, cached)
    Path("a", name).unlink()
    assert get_value_and_cached(blobs) == (0, False)
    assert not any("unread" in path.read_text() for path in Path().rglob("*.json"))


def test_files_that_fits_write_keep_all_runs_current_and_of_one_version(blobs):
    fit_code = "h5py.File(HERE / f'{os.getpid()}.h5', 'w').close(); value = 0"
    write_method("import h5py, os", f"{fit_code}; (HERE / 'last.txt').write_text(str(os.getpid()))")
    first = mvbench.compare("a/mine.py:Mine", blobs, seeds=2).runs
    second = mvbench.compare("a/mine.py:Mine", [blobs, "synthetic:samples=60"], seeds=2).runs
    assert [run.cached for run in second] == [True, True, False, False]
    assert not find_version_mismatch(first + second) and len(list(Path("a").glob("*.h5"))) == 4
    assert get_value_and_cached(blobs) == (0, True)
    write_file("a/last.txt", "edited by the user")
    assert get_value_and_cached(blobs) == (0, False)


def test_files_that_a_killed_commands_fit_wrote_do_not_invalidate_finished_runs():
    write_method(
        "import os, signal, time, psutil",
        "value = len(list(HERE.glob('*.pt'))); (HERE / f'{value}.pt').write_text('checkpoint')\n"
        "        if value == 1:\n"
        "            while not list(Path().glob('mvbench-results/runs/*.json')): time.sleep(0.05)\n"
        "            psutil.Process(os.getsid(0)).parent().kill(); time.sleep(60)",
    )
    command = [sys.executable, "-m", "mvbench", "compare", "--methods", "a/mine.py:Mine"]
    command += ["--datasets", "synthetic:samples=60", "--seeds", "2", "--jobs", "1"]
    assert subprocess.run(command, capture_output=True).returncode < 0
    runs = mvbench.compare("a/mine.py:Mine", "synthetic:samples=60", seeds=2).runs
    assert [run.cached for run in runs] == [True, False]


def test_outputs_and_environments_beside_a_method_are_not_dependencies(stubs):
    method, data = "stubs.py:Nearest", "synthetic:samples=60"
    results = mvbench.compare(method, data, seeds=1, out="store", tex="t.tex", figures="figures")
    mvbench.pack(results, to="packs")
    mvbench.report(results, site="site", markdown="report.md")
    mvbench.cluster(data, method=method, labels_out="labels.csv")
    mvbench.compare(method, data, seeds=1, out="second-store")
    command = [sys.executable, "-m", "mvbench", "compare", "--methods", method, "--datasets", data]
    with Path("table.txt").open("w") as table:
        subprocess.run([*command, "--seeds", "1"], stdout=table, check=True)
    for name in (".git/index", "env/pyvenv.cfg", "env/bin/tool", "work.ipynb", "run.log"):
        write_file(name, "content")
    assert mvbench.compare(method, data, seeds=1, out="store").runs[0].cached


def test_the_listing_of_a_large_directory_is_bounded(monkeypatch):
    monkeypatch.setattr(file_listing, "MAX_FILE_COUNT", 6)
    monkeypatch.setattr(file_listing, "MAX_SUBDIRECTORY_ENTRIES", 3)
    for name in ("top", "weights/model.h5", *(f"images/{index}" for index in range(4))):
        write_file(name, "content")
    for name in ("code/a/1", "code/a/2", "code/a/3", "code/b/1", "code/b/2"):
        write_file(name, "content")
    Path("code/loop").symlink_to("..")
    expected = ["top", "weights/model.h5", "code/a/1", "code/a/2", "code/a/3", "code/b/1"]
    assert file_listing.list_input_files(Path()) == list(map(Path, expected))
