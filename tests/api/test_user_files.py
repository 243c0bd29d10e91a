"""How `cluster` and `compare` handle and report incomplete or unaligned user data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvbench

CLASSES = np.arange(30) % 3


@pytest.fixture
def tables():
    rng, ids = np.random.default_rng(0), [f"p{i}" for i in range(30)]
    views = (rng.normal(size=(30, 3)) + 20 * np.eye(3)[CLASSES] for _ in range(2))
    return [pd.DataFrame(view, ids).add_prefix("f") for view in views]


@pytest.mark.parametrize("command", ["cluster d --method", "compare --datasets d --methods"])
@pytest.mark.parametrize("output_format", ["table", "csv", "json"])
def test_ignored_and_imputed_data_are_reported(command, output_format, tables, cli):
    Path("d").mkdir()
    tables[0].iloc[4, 1] = np.nan
    labels = pd.Series(CLASSES, tables[0].index, name="label")[3:]
    for name, table in zip(["a", "b", "labels"], [*tables, labels], strict=True):
        table.to_csv(f"d/{name}.csv")
    Path("d/scan.dcm").touch()
    arguments = ["--labels-out", "out.csv"] if "cluster" in command else ["--seeds", "1"]
    result = cli(*command.split(), "kmeans-concat", *arguments, "--format", output_format)
    assert result.exit_code == 0
    for expected in ("Left out: scan.dcm.", "column's mean: 1.", "not scored: 3."):
        assert expected in " ".join(result.output.split())
    if output_format == "json":
        output = json.loads(result.stdout)
        assert output.get("runs", [output])[0]["metrics"]["acc"] == 1


def test_cluster_matches_dataframes_by_index(tables):
    shuffled = [table.sample(frac=1, random_state=seed) for seed, table in enumerate(tables)]
    actual = mvbench.cluster(shuffled, 3, method="kmeans-concat").to_frame().set_index("id")
    assert list(actual.index) == list(shuffled[0].index)
    assert len(set(zip(actual.cluster[tables[0].index], CLASSES, strict=True))) == 3
