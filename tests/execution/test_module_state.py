"""A local module that the caller modified after its import never gives the on-disk score."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import mvbench

CONFIG = """
import argparse, functools, logging, random, sys, threading, time
from dataclasses import dataclass
from pathlib import Path
import numpy as np
WIDTH = 8
OPTIONS, OVERRIDES, LAYERS = {"depth": {"value": 1}}, {}, [1, 2]
ARGUMENTS, WEIGHTS, LIMIT = argparse.Namespace(rate=0.5), np.zeros(2000), None
@dataclass(slots=True)
class Settings: size: int = 1
SETTINGS = Settings()
def set_limit(value):
    global LIMIT
    LIMIT = value
def activate(x): return x

LOG, LOCK, STREAM = logging.getLogger(__name__), threading.Lock(), sys.stdout
TOKEN, FLAG, NOISE = random.random(), random.random() < 0.5, np.random.rand(3)
RNG, HERE, KINDS = np.random.default_rng(), Path(__file__).parent, {"a", "b", "c"}
STARTED = int(time.time()) // 2
RUN_NAME = f"run-{STARTED}"
REGISTRY, HISTORY, _squares, _table, call_count = {}, [], {}, None, 0
@functools.cache
def get_square(x):
    global _table, call_count
    call_count += 1
    HISTORY.append(x)
    if _table is None: _table = np.ones(3)
    if x not in _squares: _squares[x] = [x * x]
    return _squares[x]
"""
METHOD = """
{module_code}
class Mine:
    scale = 1
    def fit_predict(self, views):
        {fit_code}
        self.details_ = {{"width": config.WIDTH}}
        return [row % 3 for row in range(60)]
"""


@pytest.fixture
def import_modules(monkeypatch):
    def import_modules(module_code="import config", fit_code=""):
        Path("config.py").write_text(CONFIG)
        Path("mine.py").write_text(METHOD.format(module_code=module_code, fit_code=fit_code))
        monkeypatch.syspath_prepend(Path.cwd())
        return {name: importlib.import_module(name) for name in ("config", "mine")}

    yield import_modules
    for name in ("config", "mine"):
        sys.modules.pop(name, None)


def run_method(method, data):
    [run] = mvbench.compare(method, data, seeds=1).runs
    return run.details["width"], run.cached


@pytest.mark.parametrize(
    ("statement", "path"),
    [
        ("config.OPTIONS['depth']['value'] = 2", "config.OPTIONS['depth']['value']"),
        ("config.OVERRIDES['layers'] = {'count': 2}", "config.OVERRIDES['layers']"),
        ("config.LAYERS.append(3)", "config.LAYERS"),
        ("config.ARGUMENTS.rate = 1", "config.ARGUMENTS"),
        ("config.SETTINGS.size = 2", "config.SETTINGS.size"),
        ("config.WEIGHTS[1000] = 1", "config.WEIGHTS.data"),
        ("config.set_limit(3)", "config.LIMIT"),
        ("config.activate = abs", "config.activate"),
        ("mine.Mine.scale = 2", "mine.Mine.scale"),
    ],
)
def test_a_modified_module_is_rejected_by_name(import_modules, blobs, statement, path):
    modules = import_modules()
    exec(statement, modules)
    with pytest.raises(mvbench.InputError) as raised:
        mvbench.compare(modules["mine"].Mine, blobs, seeds=1)
    assert f"after its import: {path} differs" in str(raised.value)


@pytest.mark.parametrize(
    ("module_code", "fit_code"), [("import config", ""), ("", "import config")]
)
def test_neither_a_new_nor_a_stored_run_hides_a_modification(
    import_modules, blobs, module_code, fit_code
):
    config = import_modules(module_code, fit_code)["config"]
    for cached in (False, True):
        config.WIDTH = 1
        with pytest.raises(mvbench.InputError, match=r"config\.WIDTH differs"):
            mvbench.compare("mine.py:Mine", blobs, seeds=1)
        config.WIDTH = 8
        assert run_method("mine.py:Mine", blobs) == (8, cached)


def test_a_scripts_modification_before_it_imports_mvbench_is_rejected():
    Path("config.py").write_text(CONFIG)
    method = METHOD.format(
        module_code="import config; config.WIDTH = 1; import mvbench", fit_code=""
    )
    Path("script.py").write_text(method + "mvbench.compare(Mine, 'synthetic:samples=60', seeds=1)")
    process = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert process.returncode == 1 and "config.WIDTH differs" in process.stderr


def test_loggers_caches_and_random_values_are_accepted(import_modules, blobs, monkeypatch):
    modules = import_modules()
    config, method = modules["config"], modules["mine"].Mine
    config.LOG.setLevel("DEBUG")
    config.RNG.random()
    config.get_square(3)
    config.REGISTRY["other"] = run_method
    assert run_method(method, blobs) == (8, False)
    monkeypatch.setattr("mvbench.execution.pool.Worker", None)  # A stored run needs no worker.
    assert run_method(method, blobs) == (8, True)


def test_an_edit_after_the_import_is_fitted_and_hides_no_modification(import_modules, blobs):
    modules = import_modules("import config; from config import WIDTH")
    Path("config.py").write_text(CONFIG.replace("WIDTH = 8", "WIDTH = 9"))
    assert run_method(modules["mine"].Mine, blobs) == (9, False)
    modules["config"].LIMIT = 2
    with pytest.raises(mvbench.InputError, match=r"config\.LIMIT differs"):
        mvbench.compare(modules["mine"].Mine, blobs, seeds=1)


def test_an_edit_to_a_data_file_that_the_import_reads_is_fitted(import_modules, blobs):
    Path("width.txt").write_text("2")
    modules = import_modules("import config; config.WIDTH = int(open('width.txt').read())")
    assert run_method(modules["mine"].Mine, blobs) == (2, False)
    Path("width.txt").write_text("3")
    assert run_method(modules["mine"].Mine, blobs) == (3, False)
