import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

from mvbench import Dataset
from mvbench.registry.discovery import get_registry

# Set before torch is imported: tests run in parallel, and results depend on the thread count.
for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"
threadpool_limits(1)
# Parallel tests occupy the cores and workers start slowly, so a test must request a second job.
os.environ["LOKY_MAX_CPU_COUNT"] = "1"
os.environ["MVBENCH_OFFLINE"] = "1"


def pytest_configure(config):
    config.addinivalue_line("markers", "real_data: needs the files that MVBENCH_DATA points to")


def pytest_collection_modifyitems(items):
    """Run the notebook first: it takes minutes, and would otherwise leave the other cores idle."""
    items.sort(key=lambda item: item.path.name != "test_tutorial.py")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("MVBENCH_DATA"):
        pytest.skip("MVBENCH_DATA does not name a directory of the catalogue's files")


@pytest.fixture(scope="session")
def _session_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def _isolated_directories(_session_cache, tmp_path, monkeypatch):
    """Redirect the cache and the working directory, so that no test writes to the user's files."""
    monkeypatch.setenv("MVBENCH_CACHE", str(_session_cache))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli():
    """Return a function that runs `mvbench ARGUMENTS` in this process."""
    from mvbench.cli.main import main

    return lambda *arguments: CliRunner().invoke(
        main, list(map(str, arguments)), catch_exceptions=False
    )


@pytest.fixture
def stubs(tmp_path):
    """Copy stubs.py, which has minimal and faulty methods, into the working directory."""
    return Path(shutil.copy(Path(__file__).parent / "support/stubs.py", tmp_path))


@pytest.fixture
def blobs():
    """Return a dataset with three well-separated classes, sorted by class."""
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], 20)
    views = [6 * np.eye(3, width)[labels] + rng.normal(size=(60, width)) for width in (4, 5)]
    return Dataset(name="blobs", views=views, labels=labels)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Return a function that installs a module, given as source code, as a plugin."""

    def install_plugin(name, source):
        site = tmp_path / "site"
        dist_info = site / f"{name}-1.0.dist-info"
        dist_info.mkdir(parents=True)
        (dist_info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (dist_info / "entry_points.txt").write_text(f"[mvbench]\n{name} = {name}\n")
        (site / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(site)
        get_registry.cache_clear()

    yield install_plugin
    get_registry.cache_clear()
