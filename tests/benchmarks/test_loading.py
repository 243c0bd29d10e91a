"""Each group times mvbench's load beside the bare read of the library underneath it."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat, savemat

from mvbench import load_dataset


def write_tables(views, labels):
    ids = pd.Index([f"s{i}" for i in range(len(labels))], name="id")
    Path("data").mkdir()
    for name, values in {**views, "labels": labels}.items():
        pd.DataFrame(values, ids).add_prefix("f").to_csv(f"data/{name}.csv", float_format="%.6g")


FORMATS = {
    "data.mat": (
        lambda views, labels: savemat("data.mat", {**views, "Y": labels}, do_compression=True),
        lambda: loadmat("data.mat"),
    ),
    "data.npz": (
        lambda views, labels: np.savez("data.npz", **views, labels=labels),
        lambda: dict(np.load("data.npz")),
    ),
    "data": (write_tables, lambda: [pd.read_csv(file) for file in Path("data").iterdir()]),
}


@pytest.mark.parametrize("reader", ["mvbench", "library"])
@pytest.mark.parametrize("path", FORMATS)
def test_user_files(path, reader, benchmark):
    rng = np.random.default_rng(0)
    write, read = FORMATS[path]
    write({f"X{v}": rng.normal(size=(20_000, 50)) for v in (1, 2)}, rng.integers(10, size=20_000))
    benchmark.group = f"load {path}"
    benchmark(read if reader == "library" else lambda: load_dataset(path))


@pytest.mark.parametrize("reader", ["mvbench", "library"])
@pytest.mark.parametrize("genes_in_rows", [True, False])
def test_genes_by_samples(genes_in_rows, reader, benchmark, tmp_path_factory):
    file = tmp_path_factory.getbasetemp() / f"rna-{genes_in_rows}.csv"
    if not file.exists():
        values = np.random.default_rng(0).normal(size=(20_000, 1000)).round(4)
        table = pd.DataFrame(values).add_prefix("sample").add_prefix("gene", axis=0)
        (table if genes_in_rows else table.T).to_csv(file)
    benchmark.group = f"load 20,000 genes by 1,000 samples, genes in rows: {genes_in_rows}"
    benchmark.pedantic(pd.read_csv if reader == "library" else load_dataset, [file], rounds=3)


@pytest.mark.real_data
@pytest.mark.parametrize("reader", ["mvbench", "library"])
@pytest.mark.parametrize("name", ["3sources", "3sources-416", "cora", "bdgp", "scene15"])
def test_catalogue(name, reader, benchmark):
    file = Path(os.environ["MVBENCH_DATA"]) / f"{name}.mat"
    benchmark.group = f"load {name}"
    benchmark((lambda: loadmat(file)) if reader == "library" else lambda: load_dataset(name))
