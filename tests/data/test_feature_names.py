"""Tests that feature names are preserved by each format and by transformations of a view."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse
from scipy.spatial.distance import pdist

from mvbench import Dataset, InputError, load_dataset
from mvbench.data.matrix import dense
from mvbench.toolkit.datasets import read_r_objects
from mvbench.toolkit.prepare import prepare
from mvbench_datasets.entry import get_entry

GENES = ["CD4", "class", "MS4A1", "OS"]


@pytest.fixture
def table():
    values = np.random.default_rng(0).integers(1, 99, size=(30, 4)) + 0.5
    return pd.DataFrame(values, pd.Index([f"s{i}" for i in range(30)], name="id"), GENES)


def to_frame(dataset, view):
    values = dense(dataset.views[dataset.views.get_view_index(view)])
    return pd.DataFrame(values, pd.Index(list(dataset.ids), name="id"), dataset.feature_names(view))


def test_feature_names_follow_dropped_and_added_columns(table):
    labels = np.arange(30) % 2
    table = table.set_axis(list("abcd"), axis=1)
    Path("data").mkdir()
    input_table = table.assign(smoker=list("ynn") * 10, label=labels)
    input_table.insert(1, "copy", 7.0 * labels)
    input_table.to_csv("data/first.csv")
    table.T.rename_axis("gene").to_csv("data/transposed.csv")
    dataset = load_dataset("data")
    assert dataset.feature_names("first") == [*"abcd", "smoker=n", "smoker=y"]
    assert to_frame(dataset, "first")[list("abcd")].equals(table)
    assert to_frame(load_dataset("data:views=transposed"), "transposed").equals(table)
    assert dataset.take(np.arange(5)).feature_names("transposed") == list("abcd")


def test_10x_directory_gives_symbols_by_feature_type(table):
    Path("data").mkdir()
    io.mmwrite("data/matrix.mtx", sparse.coo_array(table.T.to_numpy()))
    Path("data/barcodes.tsv").write_text("\n".join(table.index))
    lines = (f"ENSG{g}\t{gene}\t{('RNA', 'ADT')[g % 2]}\n" for g, gene in enumerate(GENES))
    Path("data/features.tsv").write_text("".join(lines))
    assert to_frame(load_dataset("data"), "matrix.adt").equals(table[["class", "OS"]])


def test_feature_names_argument(table):
    adjacency = sparse.eye_array(30, k=1)
    names = {"view1": GENES}
    dataset = Dataset(views=[table.to_numpy(), adjacency], ids=table.index, features=names)
    assert dataset.feature_names("view1") == GENES
    assert dataset.take(np.array([4, 2])).feature_names("view2") == ["s4", "s2"]
    with pytest.raises(InputError, match="4 columns, but 3 names"):
        Dataset(views=[table.to_numpy()], features={"view1": GENES[:3]})


@pytest.mark.real_data
def test_cohorts_have_gene_names_and_preserve_distances():
    assert load_dataset("tcga-gbm").feature_names("mrna")[:2] == ["CCK", "RPS4Y2"]
    views = load_dataset("tcga-kirc").views
    published = read_r_objects(*get_entry("tcga-kirc").fetch_files())["KIRC"]
    for name, raw, prepared in zip(views.names, views, prepare(views), strict=True):
        assert pdist(raw) == pytest.approx(pdist(published[name]))
        assert pdist(prepared).std() > 0.05 * pdist(prepared).mean()
