"""Tests of role inference: which tables are views, labels or annotations, or are ignored."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mvbench import load_dataset

DAYS, DIED = np.arange(30) * 37.0 + 5, np.arange(30) % 4 == 0


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("survival", {"OS.time": DAYS, "OS": DIED * 1}),
        ("cohort.tsv", {"days": DAYS, "event": DIED * 1}),
        ("lung", {"time": DAYS, "status": DIED + 1}),
        ("cdr", {"PFI": 1 - DIED, "PFI.time": DAYS / 2, "OS": DIED, "OS.time": DAYS, "age": 60}),
        (
            "data_clinical_patient.txt",
            {"OS_STATUS": np.where(DIED, "1:DECEASED", "0:LIVING"), "OS_MONTHS": DAYS},
        ),
        (
            "gdc",
            {
                "vital_status": np.where(DIED, "Dead", "Alive"),
                "days_to_death": np.where(DIED, DAYS, np.nan),
                "days_to_last_follow_up": np.where(DIED, np.nan, DAYS),
            },
        ),
    ],
)
def test_survival_table_is_not_a_view(name, columns, frames, write_tables, assert_loads):
    table = pd.DataFrame(columns, frames["a"].index)
    dataset = assert_loads(write_tables(frames | {name: table[::-1]}))
    np.testing.assert_array_equal(dataset.survival.time, DAYS)
    np.testing.assert_array_equal(dataset.survival.event, DIED)
    assert name in " ".join(dataset.cautions)


def test_survival_with_missing_values_comments_and_extra_ids(frames, write_tables, assert_loads):
    write_tables(frames)
    rows = [f"s{i}\t{'[Not Available]' if i == 3 else i}\t{i % 2}\n" for i in range(1, 40)]
    comments = "#Patient\tMonths\tStatus\n#STRING\tNUMBER\tSTRING\n#1\t1\t1\n"
    Path("d/clinical.txt").write_text(
        f"{comments}PATIENT_ID\tOS_MONTHS\tOS_STATUS\n{''.join(rows)}"
    )
    survival = assert_loads("d").survival
    assert np.flatnonzero(~survival.has_follow_up).tolist() == [0, 3]
    assert (survival.time[29], survival.n_events) == (29, 14)


def test_censoring_column_requires_the_event_setting(frames, write_tables, assert_loads):
    table = pd.DataFrame({"time": DAYS, "censored": DIED * 1}, frames["a"].index)
    assert assert_loads(write_tables(frames | {"c": table})).survival is None
    assert assert_loads("d:event=censored").survival.n_events == DIED.sum()


def test_outcome_columns_are_removed_from_a_wide_view(frames, write_tables):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 80)), frames["a"].index)
    dataset = load_dataset(write_tables({"rna": wide.assign(OS=DIED * 1, **{"OS.time": DAYS})}))
    assert dataset.views.widths == (80,)
    assert dataset.survival.n_events == DIED.sum()


@pytest.mark.parametrize("name", ["clinical", "metadata", "pheno_data", "sample_info", "patients"])
def test_metadata_tables_become_annotations(name, frames, write_tables, assert_loads):
    table = pd.DataFrame({"age": np.arange(30) + 40, "sex": ["f", "m"] * 15}, frames["a"].index)
    annotations = assert_loads(write_tables(frames | {name: table[::-1]})).annotations
    assert annotations["age"].tolist() == table.age.tolist()
    assert load_dataset(f"d:views=a+{name}").views.widths == (4, 3)
    assert load_dataset("d:labels=sex").n_classes == 2


def test_outcomes_alone_are_never_clustered(frames, write_tables, get_error_message):
    write_tables({"survival": pd.DataFrame({"OS.time": DAYS, "OS": DIED}, frames["a"].index)})
    Path("d/rna.bin").write_bytes(b"\x00")
    assert "no view" in get_error_message("d")
    assert "no column of numbers" in get_error_message("d/survival.csv")


@pytest.mark.parametrize(
    "make_copy",
    [
        lambda y: {"x": y},
        lambda y: {"x": np.where(np.arange(30) % 7 == 0, np.nan, 0.25 - y**2)},
        lambda y: {"x": np.array(["p", "q", "r"])[y - 1]},
        lambda y: {f"is{k}": y == k for k in (1, 2, 3)},
        lambda y: {f"is{k}": 1 * (y == k) for k in (2, 3)},
    ],
)
def test_label_copies_are_detected_by_value(
    make_copy, frames, write_tables, expected_data, assert_loads
):
    label_copy = pd.DataFrame(make_copy(expected_data[2]), frames["a"].index)
    dataset = assert_loads(write_tables(frames | {"b": frames["b"].join(label_copy)[::-1]}))
    assert "repeating the labels" in " ".join(dataset.cautions)
    assert_loads(write_tables(frames | {"c": label_copy}))


def test_indicator_of_one_class_remains_a_feature(frames, write_tables, expected_data):
    frames["a"]["word"] = expected_data[2] == 1
    assert load_dataset(write_tables(frames)).views.widths == (5, 7)


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("na_value", ["NA", "", "n/a"])
@pytest.mark.parametrize("numbers", [True, False])
def test_missing_labels(numbers, na_value, with_ids, frames, write_tables, expected_data):
    labels = frames["labels"].assign(species=expected_data[2]) if numbers else frames["labels"]
    labels = labels.astype(object)
    labels.iloc[[0, 1, 29]] = na_value
    dataset = load_dataset(write_tables(frames | {"labels": labels}, index=with_ids))
    assert np.flatnonzero(dataset.classes < 0).tolist() == [0, 1, 29]
    assert list(dataset.labels[2:29]) == list(labels.species.iloc[2:29])
    assert dataset.cautions == ["Samples without a label, which are clustered but not scored: 3."]


def test_labels_for_only_some_ids(frames, write_tables):
    dataset = load_dataset(write_tables(frames | {"labels": frames["labels"][4:]}))
    assert (dataset.classes < 0).tolist() == [True] * 4 + [False] * 26


def test_label_spelling_variants_are_merged(frames, write_tables, assert_loads):
    species = frames["labels"].species
    frames["labels"].iloc[:3, 0] = [
        species.iloc[0].upper(),
        f"{species.iloc[1]}.",
        species.iloc[2].title(),
    ]
    assert set(assert_loads(write_tables(frames)).labels) == {"oak", "ash", "yew tree"}
    assert load_dataset("d:match=exact").n_classes == 6
    genotypes = frames["labels"].assign(species=["AA", "Aa", "aa"] * 10)
    assert load_dataset(write_tables({"labels": genotypes})).n_classes == 3


def test_two_categorical_files_make_labels_ambiguous(
    frames, write_tables, get_suggestions, assert_loads
):
    tables = {"diet": frames.pop("labels"), "sex": frames["a"].assign(sex=["f", "m"] * 15)[["sex"]]}
    directory = write_tables(frames | tables, index=False)
    assert get_suggestions(directory) == ["d:labels=diet", "d:labels=sex"]
    assert list(assert_loads("d:labels=diet").annotations) == ["sex"]


@pytest.mark.parametrize("with_ids", [True, False])
def test_categories_are_encoded(with_ids, frames, write_tables, expected_data):
    frames["a"].insert(0, "site", ["north", "South", "NA", "south", "north"] * 6)
    frames["a"]["seen"] = pd.date_range("2020-01-01", periods=30)
    dataset = load_dataset(write_tables(frames, index=with_ids))
    np.testing.assert_array_equal(dataset.views[0][:, :4], expected_data[0])
    assert dataset.views[0][:4, 4:].tolist() == [[0, 1], [1, 0], [0.5, 0.5], [1, 0]]
    assert "seen" in dataset.annotations


@pytest.mark.parametrize("cells", [["5%", "7%"] * 15, [f"{i}.5 kg" for i in range(30)]])
def test_numbers_with_units_are_not_categories(cells, frames, write_tables, get_error_message):
    frames["a"]["dose"] = cells
    assert "Expected a finite number" in get_error_message(write_tables(frames))


def test_ignored_files_are_reported(frames, write_tables, assert_loads):
    write_tables(frames)
    Path("d/raw").mkdir()
    Path("d/scan.dcm").write_bytes(b"\x00")
    np.save("d/weights.npy", np.ones((3, 5)))
    np.save("d/a.npy", frames["a"].to_numpy())
    np.savez("d/all.npz", a=frames["a"], b=frames["b"])
    (warning,) = assert_loads("d").cautions
    assert warning == "Left out: a.npy, all.npz, raw, scan.dcm, weights.npy."


@pytest.mark.parametrize("options", [{}, {"index": False}, {"index": False, "header": False}])
def test_train_and_test_splits_are_concatenated(options, frames, write_tables, assert_loads):
    splits = {"tr": slice(21), "te": slice(21, None)}
    tables = {f"{name}_{split}": frames[name][splits[split]] for name in frames for split in splits}
    assert_loads(write_tables(tables, **options))
    assert load_dataset("d:views=b").views.widths == (7,)


def test_views_with_split_like_names_are_not_concatenated(frames, write_tables, assert_loads):
    tables = {"a_train": frames["a"], "a_train_test": frames["b"], "labels": frames["labels"]}
    assert_loads(write_tables(tables))


def to_long_format(frame, **extra_columns):
    values = frame.rename_axis(index="sample", columns="feature").stack().rename("value")
    return values.reset_index().assign(**extra_columns)


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2], [2, 1, 0]])
@pytest.mark.parametrize("index", [True, False])
def test_long_tables(index, order, frames, write_tables, assert_loads):
    write_tables(frames)
    tables = {name: to_long_format(frames[name]).iloc[:, order] for name in "ab"}
    assert_loads(write_tables(tables, index=index))


def test_long_table_export_variants(frames, write_tables, assert_loads, get_error_message):
    write_tables(frames)
    tables = {name: to_long_format(frames[name], unit="mg", remark="seen") for name in "ab"}
    assert "unit, remark" in assert_loads(write_tables(tables, index=False)).cautions[0]
    to_long_format(frames["b"]).to_csv("d/b.csv", sep=";", decimal=",", index=False)
    assert_loads("d")
    Path("d/b.csv").write_text(to_long_format(frames["b"]).to_csv(index=False) + "Total,,9.5\n")
    assert_loads("d")
    tables["a"] = to_long_format(frames["a"]).astype(object)
    tables["a"].iloc[0, 2] = "low"
    assert "'low' at row 2" in get_error_message(write_tables(tables, index=False))


def test_comment_columns_become_annotations(frames, write_tables, assert_loads):
    frames["a"]["Remarks"], frames["b"]["flag"] = ["seen", "redo"] * 15, ["odd"] + [""] * 29
    assert {"Remarks", "flag"} <= set(assert_loads(write_tables(frames)).annotations)


def test_a_long_table_of_several_views(frames, write_tables, assert_loads, get_error_message):
    table = pd.concat([to_long_format(frames[name], view=name, group="one") for name in "ab"])
    write_tables({"labels": frames["labels"]})
    dataset = assert_loads(write_tables({"mofa": table}, index=False))
    assert dataset.views.names == ("mofa.a", "mofa.b")
    assert load_dataset(write_tables({"mofa": table[:-1]}, index=False)).views.imputed_cells == 1
    write_tables({"mofa": pd.concat([table, table[:1]])}, index=False)
    assert "second value for 's0' and 'f0'" in get_error_message("d")
