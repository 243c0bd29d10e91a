"""Tests of `dataset.toml`, and regression tests of the readers on real and generated files."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from mvbench import load_dataset
from mvbench.data.user_files import draft_manifest


def write_draft(directory="d", **settings):
    text = draft_manifest(Path(directory), **settings)
    Path(directory, "dataset.toml").write_text(text, "utf-8")
    return text


def test_manifest_settings_apply_per_file(frames, write_tables, assert_loads):
    extra = frames["a"] * 2
    tables = {"a": frames["a"], "clinical": frames["b"].T, "c": extra, "z": extra[1:]}
    write_tables(tables | {"answers": frames["labels"].assign(other=["p", "q"] * 15)})
    frames["a"].add_suffix(" µg").to_csv("d/a.csv", encoding="cp1252")
    Path("d/dataset.toml").write_text(
        """labels = "species"
        [files]
        "a.csv" = {encoding = "cp1252", id = "id"}
        "clinical.csv" = {role = "view", samples = "columns", kind = "counts"}
        "c.csv" = {role = "annotations"}
        "z.csv" = {role = "ignore"}
        "answers.csv" = {role = "labels"}
        """
    )
    dataset = assert_loads("d")
    assert dataset.views.kinds == ("real", "counts")
    assert "f3" in dataset.annotations
    assert load_dataset("d:views=z:kinds=counts:labels=other").views.n_samples == 29


def test_a_draft_gives_the_same_dataset_and_can_be_corrected(frames, write_tables, expected_data):
    survival = pd.DataFrame({"days": np.arange(30), "event": [0, 1] * 15}, frames["a"].index)
    write_tables({"a": frames["a"], 'b "µ"': frames["b"].T, "survival": survival})
    write_tables({"samples": frames["labels"].rename(columns={"species": "subtype"}).assign(age=9)})
    np.savez("d/more.npz", p=expected_data[0], q=expected_data[1])
    Path("d/README.md").write_text("Words.")
    before = load_dataset("d")
    text = write_draft()
    assert load_dataset("d").checksum == before.checksum
    assert 'samples = "columns"' in text
    Path("d/dataset.toml").write_text(text.replace('role = "view"', 'role = "ignore"', 1), "utf-8")
    assert load_dataset("d").views.widths == (7,)


def test_draft_keeps_cli_settings_and_variable_names(expected_data, assert_loads):
    Path("d").mkdir()
    a, b, labels = expected_data
    savemat("d/all.mat", {"p": a, "q": b.T, "r": -a, "gt": labels})
    write_draft(views="all.p+all.q")
    assert_loads("d")


def test_draft_comments_out_ambiguous_settings(
    frames, write_tables, get_error_message, assert_loads
):
    write_tables(frames | {"classes": frames["labels"].assign(species=["p", "q"] * 15)})
    assert "dataset.toml" in get_error_message("d")
    text = write_draft()
    assert "could be any of" in get_error_message("d")
    Path("d/dataset.toml").write_text(text.replace('# labels = "labels"', 'labels = "labels"'))
    assert_loads("d")


def test_info_writes_a_manifest_without_overwriting(frames, write_tables, cli, assert_loads):
    result = cli("info", f"{write_tables(frames)}:labels=none", "--write-toml")
    assert result.exit_code == 0
    assert (text := Path("d/dataset.toml").read_text()) in result.output
    assert_loads("d", labelled=False)
    assert cli("info", "d", "--write-toml").exit_code == 2
    assert cli("info", "d/a.csv", "--write-toml").exit_code == 2
    assert Path("d/dataset.toml").read_text() == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("labels = ", "dataset.toml: "),
        ('lables = "x"', "Did you mean 'labels'"),
        ('samples = "down"', "dataset.toml: "),
        ('[files."a.csv"]\nrole = "veiw"', "under 'a.csv'"),
        ('[files."a.csv"]\nrol = "view"', "rol"),
        ('[files."aa.csv"]\nrole = "view"', "Did you mean 'a.csv'"),
        ('[files."../a.csv"]\nrole = "view"', "Unknown file"),
        ('[files.a.csv]\nrole = "view"', "under 'a'"),
    ],
)
def test_invalid_manifests_raise(text, expected, frames, write_tables, get_error_message):
    Path(write_tables(frames), "dataset.toml").write_text(text)
    assert expected in get_error_message("d")


@pytest.fixture
def data_directory():
    path = Path(os.environ["MVBENCH_DATA"])
    return path if (path / "cases").is_dir() else pytest.skip("MVBENCH_DATA has no cases directory")


@pytest.mark.real_data
def test_all_reader_cases_load(data_directory, get_suggestions):
    true_labels = pd.read_csv(data_directory / "cases/truth.csv").label
    for case in filter(Path.is_dir, (data_directory / "cases").iterdir()):
        is_ambiguous = case.name in ("barcode-lengths", "barcode-some-differ", "nutrimouse")
        dataset_names = (
            get_suggestions(case) if is_ambiguous else [str(next(case.glob("*.h5mu"), case))]
        )
        assert dataset_names
        for dataset in map(load_dataset, dataset_names):
            assert dataset.views.n_samples == (40 if case.name == "nutrimouse" else 60)
            assert dataset.views.is_complete
            assert "survival" not in dataset.views.names
            if dataset.labels is not None and case.name != "nutrimouse":
                has_label = dataset.classes >= 0
                has_missing_labels = "na" in case.name[-9:] and "label" in case.name
                assert has_label.sum() == (57 if has_missing_labels else 60)
                pairs = zip(dataset.classes[has_label], true_labels[has_label], strict=True)
                assert len(set(pairs)) == 3


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "n_samples", "widths"),
    [
        ("imdb.mat", 4780, (1232, 4780, 4780, 4780)),
        ("olympics.mat", 464, (4942, 3097)),
        ("rosmap", 351, (200, 200, 200)),
        ("snareseq", 1047, (19, 10)),
        ("patchseq.rda", 1208, (29, 1286)),
        ("tcga-gbm", 100, (1500, 470)),
    ],
)
def test_real_files_load_with_default_settings(name, n_samples, widths, data_directory):
    views = load_dataset(data_directory / name).views
    assert (views.n_samples, views.widths) == (n_samples, widths)
