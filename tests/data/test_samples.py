"""Tests of the inferred sample axis, and of matching the rows of views by id."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mvbench import InputError, load_dataset
from mvbench.data.readers.ids import find_partial_match
from mvbench.data.readers.source_table import to_text_array

BARCODES = [f"TCGA-{i % 7}A-{1000 + i}" for i in range(30)]
SAMPLE_NAMES = [
    f"{a}{b}" for a in ("al", "bo", "cy", "di", "ed") for b in ("n", "ra", "sh", "ty", "ve", "x")
]
SYMBOLS = ["ABCA1", "CDK4", "ERBB2", "FOXA1", "GATA3", "KRT5", "MKI67"]


def make_gene_tables(frames, samples, id_header, genes=SYMBOLS):
    """Return the views `a` and `b` with `genes` as rows and `samples` as columns."""
    tables = {name: frames[name].set_axis(samples).T for name in "ab"}
    return {
        name: t.set_axis(pd.Index(genes[: len(t)], name=id_header)) for name, t in tables.items()
    }


@pytest.mark.parametrize(
    ("samples", "id_header", "genes"),
    [
        (BARCODES, None, SYMBOLS),
        (BARCODES, "id", SYMBOLS),
        (BARCODES, "sample", SYMBOLS),
        ([f"sample{i}" for i in range(30)], "id", SYMBOLS),
        ([f"GSM{50000 + i}" for i in range(30)], "ID_REF", SYMBOLS),
        (SAMPLE_NAMES, "Hugo_Symbol", SYMBOLS),
        (SAMPLE_NAMES, None, [f"ENSG{i:011}" for i in range(7)]),
        (SAMPLE_NAMES, "name", ["TP53", *SYMBOLS]),
        (SAMPLE_NAMES, "gene", ["KRT5", *SYMBOLS[::-1]]),
    ],
)
def test_genes_in_rows(samples, id_header, genes, frames, write_tables, assert_loads):
    tables = make_gene_tables(frames, samples, id_header, genes)
    tables["b"] = tables["b"].iloc[:, ::-1]
    assert list(assert_loads(write_tables(tables), labelled=False).ids) == samples


@pytest.mark.parametrize("with_ids", [True, False])
def test_labels_determine_the_sample_axis(with_ids, frames, write_tables, assert_loads):
    write_tables(make_gene_tables(frames, SAMPLE_NAMES, "id"))
    assert_loads(write_tables({"labels": frames["labels"].set_axis(SAMPLE_NAMES)}, index=with_ids))


@pytest.mark.parametrize("numbers", [True, False])
def test_labels_in_one_row_with_an_id_header(
    numbers, frames, write_tables, expected_data, assert_loads
):
    labels = frames["labels"].assign(species=expected_data[2]) if numbers else frames["labels"]
    tables = make_gene_tables(frames, SAMPLE_NAMES, "id")
    assert_loads(write_tables(tables | {"labels": labels.set_axis(SAMPLE_NAMES)[::-1].T}))


def test_ambiguous_sample_axis_raises(frames, write_tables, get_suggestions, assert_loads):
    directory = write_tables(make_gene_tables(frames, SAMPLE_NAMES, None))
    assert get_suggestions(directory) == ["d:samples=rows", "d:samples=columns"]
    assert_loads("d:samples=columns", labelled=False)


def test_genes_can_be_the_samples(frames, write_tables, assert_loads):
    genes = pd.Index([f"ENSG{i:011}" for i in range(30)], name="gene")
    tables = {name: frames[name].set_axis(genes) for name in "ab"}
    assert_loads(write_tables(tables), labelled=False)


def test_views_with_different_orientations(frames, write_tables, assert_loads):
    tables = {
        "a": frames["a"].set_axis(SAMPLE_NAMES),
        "b": frames["b"].set_axis(SAMPLE_NAMES)[::-1].T,
    }
    assert_loads(write_tables(tables), labelled=False)


def test_gene_metadata_columns_are_not_samples(frames, write_tables, assert_loads):
    tables = make_gene_tables(frames, BARCODES, "Geneid")
    for table in tables.values():
        table.insert(0, "Length", np.arange(len(table)) + 900.5)
        table.insert(0, "Chr", ["1", "2", "X", "4", "5", "6", "7"][: len(table)])
        table.insert(0, "Entrez_Gene_Id", np.arange(len(table)) * 9)
    assert_loads(write_tables(tables), labelled=False)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([f"{b}-01A-11R" for b in BARCODES], [f"{b}-01A-11D" for b in BARCODES]),
        ([f"{b}-01" for b in BARCODES], [f"{b}-01{'A' * (i > 4)}" for i, b in enumerate(BARCODES)]),
        (BARCODES, [b + "-01" * (i == 9) for i, b in enumerate(BARCODES)]),
        ([f"sample{i}_rna" for i in range(30)], [f"sample{i}_protein" for i in range(30)]),
        ([f"rna_sample{i}" for i in range(30)], [f"sample{i}" for i in range(30)]),
    ],
)
def test_partially_matching_ids(
    first,
    second,
    transposed,
    frames,
    write_tables,
    get_suggestions,
    get_error_message,
    assert_loads,
):
    tables = {"a": frames["a"].set_axis(first), "b": frames["b"].set_axis(second)[::-1]}
    write_tables({name: table.T if transposed else table for name, table in tables.items()})
    assert "differ only in part" in get_error_message("d")
    assert get_suggestions("d")
    for suggestion in get_suggestions("d"):
        assert list(assert_loads(suggestion, labelled=False).ids) == first


def test_labels_by_patient_and_views_by_sample(frames, write_tables, get_suggestions, assert_loads):
    tables = {name: frames[name].set_axis([f"{b}-01A" for b in BARCODES]) for name in "ab"}
    write_tables(tables | {"labels": frames["labels"].set_axis(BARCODES)[::-1]})
    assert_loads(get_suggestions("d")[0])


def test_exact_match_keeps_similar_ids_distinct(frames, write_tables, get_error_message):
    ids = [f"{b}-01" for b in BARCODES]
    other_ids = [*ids[:-1], f"{BARCODES[-1]}-11"]
    write_tables({"a": frames["a"].set_axis(ids), "b": frames["b"].set_axis(other_ids)})
    assert "match=exact" in get_error_message("d")
    assert load_dataset("d:match=exact").views.n_samples == 31


@pytest.mark.parametrize("mangle_id", [lambda text: text.replace("-", "."), "X{}".format])
def test_ids_mangled_by_r_are_matched(mangle_id, frames, write_tables, assert_loads):
    ids = [f"{i}-b" for i in range(30)]
    tables = {name: table.set_axis(ids) for name, table in frames.items()}
    assert_loads(write_tables(tables | {"b": tables["b"].rename(index=mangle_id)[::-1]}))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["s{}", "P{:03}", "{}", "TCGA-AB-{:04}-01", "site{0}_mouse{0}", "lab-a-{}"]),
    st.sets(st.integers(1, 120), min_size=5),
    st.sets(st.integers(1, 120), min_size=5),
)
def test_different_samples_are_not_a_partial_match(template, first, second):
    a, b = (to_text_array(map(template.format, numbers)) for numbers in (first, second))
    assert find_partial_match(a, b) is None


def test_duplicate_ids_require_the_same_order(
    frames, write_tables, assert_loads, get_error_message
):
    tables = {name: table.rename({"s9": "s2"}) for name, table in frames.items()}
    assert list(assert_loads(write_tables(tables)).ids).count("s2") == 2
    assert "repeated id, 's2'" in get_error_message(write_tables({"b": tables["b"][::-1]}))


def test_headerless_graph_columns_follow_row_order(frames, write_tables, expected_data):
    kernel = pd.DataFrame(np.exp(expected_data[0] @ expected_data[0].T).round(6), frames["a"].index)
    write_tables(frames)
    write_tables({"b": kernel.iloc[::-1, ::-1]}, header=False)
    np.testing.assert_array_equal(load_dataset("d").views[1], kernel)


def test_numeric_gene_ids_are_not_a_sample(frames, write_tables, assert_loads):
    tables = make_gene_tables(frames, BARCODES, "gene", [7157, 1956, 672, 3845, 5728, 4609, 2064])
    assert list(assert_loads(write_tables(tables), labelled=False).ids) == BARCODES


def test_gene_rows_with_numbered_columns_require_the_samples_setting(frames, write_tables):
    path = write_tables(make_gene_tables(frames, range(1, 31), "gene"))
    with pytest.raises(InputError, match="samples=columns"):
        load_dataset(path)
    assert load_dataset(path, samples="columns").views.n_samples == 30


def test_row_counter_is_not_a_feature(frames, write_tables):
    numbered = frames["a"].set_axis(pd.Index(range(1, 31), name="Pt"))
    assert load_dataset(write_tables({"a": numbered})).views.widths == (numbered.shape[1],)
