from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvbench
from mvbench.protocol.metrics import compute_scores


@pytest.fixture
def csv_ids(blobs):
    """Write two CSV files with unsorted ids, the second lacking five samples. Return the ids."""
    ids = [f"{number:03}" for number in np.random.default_rng(0).permutation(60)]
    Path("data").mkdir()
    for name, view in zip("ab", blobs.views, strict=True):
        frame = pd.DataFrame(view, index=pd.Index(ids, name="id")).add_prefix("x")
        (frame if name == "a" else frame[5:].sort_index()).to_csv(f"data/{name}.csv")
    return ids


def test_cluster_writes_labels_embedding_and_figures(cli, csv_ids, blobs):
    result = cli(
        *("cluster", "data", "--clusters", "auto", "--labels-out", "out/labels.csv"),
        *("--embedding-out", "out/z.csv", "--picture", "out/map.png"),
    )
    labels = pd.read_csv("out/labels.csv", dtype={"id": str})
    assert list(labels) == ["id", "cluster", "confidence"] and list(labels["id"]) == csv_ids
    assert compute_scores(blobs.labels, labels["cluster"])["acc"] == 1
    assert labels["confidence"].between(0.5, 1).all()
    assert len(pd.read_csv("out/z.csv")) == 60
    assert Path("out/map.png").exists() and Path("out/map-cluster-count.png").exists()
    assert "3 clusters" in result.stdout and "each view counted" in result.stdout


def test_any_method_gets_a_confidence(stubs, blobs):
    accurate = mvbench.cluster(list(blobs.views), 3, method="stubs.py:Nearest")
    uninformed = mvbench.cluster(list(blobs.views), 3, method="stubs.py:ByPosition")
    assert accurate.confidence.mean() > 0.95 > 0.5 > uninformed.confidence.mean()
    assert list(accurate.to_frame()["id"]) == list(range(1, 61))


@pytest.mark.parametrize("output", ["data/a.csv", "data/labels.csv"])
def test_input_files_are_never_overwritten(cli, csv_ids, output):
    before = {path: path.read_bytes() for path in Path("data").iterdir()}
    assert cli("cluster", "data", "--clusters", 3, "--labels-out", output).exit_code == 2
    assert {path: path.read_bytes() for path in Path("data").iterdir()} == before


def test_a_failed_fit_keeps_the_old_labels(cli, csv_ids, stubs):
    Path("labels.csv").write_text("old")
    command = ["cluster", "data", "--clusters", 3, "--labels-out", "labels.csv", "--overwrite"]
    result = cli(*command, "--method", "stubs.py:Faulty")
    assert result.exit_code == 1 and "singular" in result.stderr
    assert Path("labels.csv").read_text() == "old"
