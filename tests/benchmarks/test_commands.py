"""Every command from a cold start, through the command line and through Python.

test_report.py has `report`, `pack` and `verify` on large stores.
"""

import sys

import numpy as np
import pandas as pd
import pytest

import mvbench

SIZES = {"small": 200, "large": 20_000, "tenfold": 200_000}
DATA_COMMANDS = {
    "info": ("info data", "info('data')"),
    "compare": (
        "compare --methods cca,autofuse --datasets data --seeds 2",
        "compare('cca,autofuse', 'data', seeds=2)",
    ),
    "cluster": (
        "cluster data --clusters auto --labels-out out.csv",
        "cluster('data', 'auto', labels_out='out.csv')",
    ),
    "ablate": (
        "ablate --method cca --vary ridge=0.1,10 --datasets data --seeds 2",
        "ablate('cca', 'data', vary={'ridge': [0.1, 10]}, seeds=2)",
    ),
}
OTHER_COMMANDS = {
    "list": ("list", "list()"),
    "new": ("new mine", "new('mine')"),
    "check": ("check cca", "check('cca')"),
    "main job": ("compare --methods melmoe,mscib", "compare('melmoe,mscib')"),
    "reproduce": (
        "reproduce melmoe --datasets handwritten-2v --seeds 1 --no-ablations --no-baselines",
        "reproduce('melmoe', datasets='handwritten-2v', seeds=1, ablations=False, baselines=False)",
    ),
}


def build_command(job, interface):
    arguments, call = job
    if interface == "python":
        return [sys.executable, "-c", f"import mvbench; mvbench.{call}"]
    return [sys.executable, "-m", "mvbench", *arguments.split()]


@pytest.fixture(scope="module", params=SIZES)
def csv_directory(request, tmp_path_factory):
    directory, n_rows = tmp_path_factory.mktemp("csv"), SIZES[request.param]
    dataset = mvbench.load_dataset("synthetic", samples=n_rows, seed=2027)
    ids = pd.Index([f"s{number}" for number in np.arange(n_rows)], name="id")
    for name, view in zip(dataset.views.names, dataset.views, strict=True):
        pd.DataFrame(view, ids).add_prefix("x").to_csv(
            directory / f"{name}.csv", float_format="%.4f"
        )
    pd.DataFrame({"label": dataset.labels}, ids).to_csv(directory / "labels.csv")
    return directory


@pytest.mark.parametrize("interface", ["shell", "python"])
@pytest.mark.parametrize("command", DATA_COMMANDS)
def test_on_csv_files(process_timer, tmp_path, csv_directory, command, interface):
    (tmp_path / "data").symlink_to(csv_directory)
    process_timer(build_command(DATA_COMMANDS[command], interface))


@pytest.mark.parametrize("interface", ["shell", "python"])
@pytest.mark.parametrize("command", OTHER_COMMANDS)
def test_other_commands(process_timer, command, interface):
    process_timer(build_command(OTHER_COMMANDS[command], interface))
