"""`report`, `pack` and `verify` on stores of 1,000 and 10,000 runs, from a cold start."""

import sys

import pytest

from ..support.fake_runs import make_dataset_names, make_fake_runs, write_store

DATASETS, SEEDS = 10, 5
JOBS = {
    "report": (["--site", "site"], "site='site'"),
    "pack": (["--to", "packs"], "to='packs'"),
    "verify": ([], ""),
}


@pytest.fixture(scope="module", params=[1000, 10_000])
def store(request, tmp_path_factory):
    """The number of methods grows, which is what makes ranking and labelling harder."""
    methods = request.param // (DATASETS * SEEDS)
    runs = (
        run
        for m in range(methods)
        for dataset in make_dataset_names(DATASETS, samples=2000)
        for run in make_fake_runs(
            f"method-{m}", dataset, 0.4 + 0.5 * m / methods, SEEDS, cpu_seconds=1.3 ** (m * 7 % 19)
        )
    )
    return write_store(runs, tmp_path_factory.mktemp("store"))


@pytest.mark.parametrize("command", JOBS)
def test_cli_commands(process_timer, store, command):
    process_timer([sys.executable, "-m", "mvbench", command, store, *JOBS[command][0]])


@pytest.mark.parametrize("command", JOBS)
def test_python_api(process_timer, store, command):
    call = f"import mvbench; mvbench.{command}({str(store)!r}, {JOBS[command][1]})"
    process_timer([sys.executable, "-c", call])
