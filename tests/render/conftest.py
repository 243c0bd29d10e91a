from dataclasses import replace

import pytest

import mvbench
from mvbench.results.table import Results

from ..support.fake_runs import (
    SPECIAL_NAMES,
    load_cached,
    make_dataset_names,
    make_failed_run,
    make_fake_runs,
)


@pytest.fixture(scope="session")
def full_report(tmp_path_factory):
    """A report with two ranking tables and names that need escaping.

    It also has an ablation, a rate curve, failed runs and an unavailable dataset.
    """
    first, second = make_dataset_names(2)
    names = ("multi-mnist", "noisy-mnist", *SPECIAL_NAMES)
    datasets = {name: replace(load_cached(first), name=name, credit=name) for name in names}
    methods = {"cca": 0.95, "mflvc": 0.8, "spectral-single": 0.65}
    methods |= dict(zip(SPECIAL_NAMES, (0.55, 0.5, 0.45, 0.4, 0.35), strict=True))
    runs = []
    for index, (method, accuracy) in enumerate(methods.items()):
        for data in datasets.values():
            runs += make_fake_runs(method, data, accuracy, 5, cpu_seconds=1.0 + (7 * index + 3) % 5)
    runs += make_fake_runs(
        "cca:ridge=2", datasets["multi-mnist"], settings={"ridge": 2, "<b>": "<script>"}
    )
    runs += make_fake_runs(
        "cca", f"{first}:missing=0.2", dataset="multi-mnist:missing=0.2", purpose="rate"
    )
    runs += make_fake_runs("cca", second, dataset="absent:missing=0.5", purpose="rate")
    runs += [
        make_failed_run(run, error="<script>")
        for run in make_fake_runs("sumvc", datasets["multi-mnist"])
    ]
    return mvbench.report(Results(runs), site=tmp_path_factory.mktemp("site"), data=datasets)
