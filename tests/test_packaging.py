import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import mvbench

ROOT = Path(__file__).parents[1]


def install_packages(*sources):
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, *sources], check=True)


def run_python(*arguments):
    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout


def test_new_plugins_install_run_and_pass_their_tests():
    install_packages(
        mvbench.new("my-method").resolve(), mvbench.new("my_data", dataset=True).resolve()
    )
    entries = json.loads(run_python("-m", "mvbench", "list", "--format", "json"))
    assert {"my-method", "my_data"} <= {entry["name"] for entry in entries}
    command = ["compare", "--methods", "my-method:components=4", "--datasets", "my_data:samples=90"]
    runs = json.loads(run_python("-m", "mvbench", *command, "--format", "json"))["runs"]
    assert min(run["metrics"]["acc"] for run in runs) > 0.8
    assert b"2 passed" in run_python("-m", "pytest", "-q", "my-method", "my_data")


def test_new_overwrites_nothing():
    mvbench.new("mine")
    with pytest.raises(mvbench.InputError, match="already exists"):
        mvbench.new("mine")


def test_the_wheel_is_complete():
    install_packages(ROOT)
    packages = {path.name for path in Path("site").iterdir() if (path / "py.typed").exists()}
    assert len(packages) == 6 and all(name.startswith("mvbench") for name in packages)
    for package in packages:
        source = next(ROOT.glob(f"*/{package}/py.typed"), ROOT / package / "x").parent
        for path in source.rglob("*.*"):
            if "__pycache__" not in path.parts:
                assert Path("site", path.relative_to(source.parent)).exists(), path
    code = "import mvbench as m; print(m.__file__, m.compare('cca', seeds=1).failed_runs)"
    assert run_python("-c", code).decode().endswith("site/mvbench/__init__.py []\n")
