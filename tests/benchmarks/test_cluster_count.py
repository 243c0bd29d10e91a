"""The number of clusters that `--clusters auto` gives on the development sets."""

import pytest
from tabulate import tabulate

import mvbench
from mvbench.protocol.session import open_temp_session
from mvbench.registry.discovery import get_registry


@pytest.mark.real_data
def test_the_estimate_is_mostly_within_a_fifth(benchmark):
    datasets = list(map(mvbench.load_dataset, get_registry().suites["development"].datasets))
    with open_temp_session(clusters="auto") as session:
        counts = benchmark.pedantic(lambda: list(map(session.get_cluster_count, datasets)))
    rows = [(d.name, d.n_classes, count) for d, count in zip(datasets, counts, strict=True)]
    print("\n" + tabulate(rows, ["Dataset", "Classes", "Estimate"], "github"))
    n_accurate = sum(5 * abs(count - classes) <= classes for _, classes, count in rows)
    benchmark.extra_info["within 20%"] = f"{n_accurate} of {len(rows)}"
    assert n_accurate >= 0.7 * len(rows)
