"""Loading of the same data from each file format, and from Python objects."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata
from scipy import sparse
from scipy.io import mmwrite

from mvbench import Dataset, InputError, Views, load_dataset

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("suffix", ["tsv.gz", "csv.bz2", "csv.xz", "csv.zip", "txt.gz"])
def test_compressed_tables(suffix, frames, write_tables, assert_loads, get_error_message):
    directory = write_tables({f"{name}.{suffix}": table for name, table in frames.items()})
    assert assert_loads(directory).views.names == ("a", "b")
    assert load_dataset(f"d/a.{suffix}").views.names == ("a",)
    Path(f"d/b.{suffix}").write_bytes(Path(f"d/b.{suffix}").read_bytes()[:-40])
    assert f"b.{suffix} is truncated" in get_error_message("d")


@pytest.mark.parametrize("ids_as_column", [False, True])
@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        ("parquet", lambda path, table: table.to_parquet(path)),
        ("xlsx", lambda path, table: table.to_excel(path, index=table.index.name == "id")),
        ("rds", lambda path, table: rdata.write_rds(path, to_r_compatible(table))),
        ("rda", lambda path, table: rdata.write_rda(path, {"table": to_r_compatible(table)})),
    ],
)
def test_a_file_for_each_table(suffix, save, ids_as_column, frames, assert_loads):
    Path("d").mkdir()
    for name, table in (frames | {"b": frames["b"][::-1]}).items():
        save(f"d/{name}.{suffix}", table.reset_index() if ids_as_column else table)
    assert assert_loads("d").views.names == ("a", "b")


def to_r_compatible(table):
    """Convert the text in `table` to dtype object, the only text dtype that rdata writes."""
    table = table.astype({name: object for name in table if table[name].dtype.kind == "O"})
    return table if table.index.name is None else table.set_axis(table.index.astype(object))


def test_an_r_list(frames, assert_loads):
    lists = {"a": to_r_compatible(frames["a"]), "b": frames["b"].to_numpy().T}
    labels = pd.Categorical(frames["labels"].species.astype(object))
    rdata.write_rds("d.rds", lists | {"class": labels})
    assert_loads("d.rds")


def test_arrays_in_a_directory(expected_data, assert_loads, get_error_message):
    Path("d").mkdir()
    np.save("d/a.npy", expected_data[0])
    mmwrite("d/b.mtx", sparse.coo_array(expected_data[1].T))
    assert_loads("d", labelled=False)
    np.save("d/labels.npy", expected_data[2])
    assert_loads("d")
    np.save("d/c.npy", np.array([{}] * 30))
    assert "pickle" in get_error_message("d")


@pytest.mark.parametrize("prefix", ["d/", "d/GSM1_", "d/filtered/"])
def test_10x(prefix, frames, write_tables, expected_data, assert_loads, get_error_message):
    Path(write_tables({"labels": frames["labels"][::-1]}), "filtered").mkdir()
    with gzip.open(f"{prefix}matrix.mtx.gz", "wb") as file:
        mmwrite(file, sparse.coo_array(np.hstack(expected_data[:2]).T))
    types = ["Gene Expression"] * 4 + ["Antibody Capture"] * 7
    pd.DataFrame({"id": "E", "name": "N", "type": types}).to_csv(
        f"{prefix}features.tsv.gz", sep="\t", header=False, index=False
    )
    Path(f"{prefix}barcodes.tsv").write_text("\n".join(frames["a"].index))
    assert assert_loads("d").views.names[1].endswith("antibody-capture")
    Path(f"{prefix}barcodes.tsv").write_text("\n".join(frames["a"].index[1:]))
    assert "29 rows" in get_error_message("d")


@pytest.mark.parametrize("numbered", [False, True])
def test_dataframes_are_matched_by_index(numbered, frames, expected_data):
    a, b, labels = (t.reset_index(drop=True) if numbered else t for t in frames.values())
    raw_views = [a, b.sample(frac=1, random_state=0)]
    dataset = Dataset(views=raw_views, labels=labels.species[::-1])
    expected = Dataset(views=expected_data[:2], labels=labels.species.to_numpy())
    assert dataset.checksum == expected.checksum
    assert list(dataset.ids) == list(a.index)
    np.testing.assert_array_equal(Views.of(raw_views)[1], expected_data[1])
    assert Views.of({"p": a, "q": b[3:]}).present[:, 1].tolist() == [False] * 3 + [True] * 27


def test_dataframes_that_cannot_be_matched(frames):
    a, b = frames["a"], frames["b"]
    numbered = a.reset_index(drop=True)
    for raw_views, expected in [
        ([a, b[::-1], a.to_numpy()], "cannot be matched"),
        ([a, b.rename(index="z{}".format)], "is in another view"),
        ([numbered[:10], numbered[::3]], "by index or by position"),
    ]:
        with pytest.raises(InputError, match=expected):
            Views.of(raw_views)


def test_an_estimator_returns_the_ids(frames):
    from mvbench_baselines.kmeans_concat.method import KMeansConcat

    in_order = KMeansConcat(3, random_state=0).fit([frames["a"], frames["b"]])
    shuffled = KMeansConcat(3, random_state=0).fit([frames["a"], frames["b"][::-1]])
    np.testing.assert_array_equal(shuffled.labels_, in_order.labels_)
    assert list(shuffled.ids_) == list(frames["a"].index)
    prepared = shuffled.prepare_new_views([frames["a"], frames["b"][::-1]])
    expected = in_order.prepare_new_views([frames["a"], frames["b"]])
    np.testing.assert_array_equal(prepared[1], expected[1])
