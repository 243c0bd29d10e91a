"""Tests that a zip archive of several files is read like the extracted directory."""

import errno
import stat
import tempfile
from pathlib import Path
from unittest.mock import Mock
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
import pytest

from mvbench import load_dataset

METADATA = {"__MACOSX/study/._a.csv": "\0\5\26\7", ".DS_Store": "\0"}


@pytest.fixture(autouse=True)
def temporary_directory(tmp_path, monkeypatch):
    """Redirect temporary files, and assert after each test that no extracted file remains."""
    (directory := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    yield
    assert not list(directory.iterdir())


@pytest.fixture
def tables(frames):
    return {f"{name}.csv": frame.to_csv() for name, frame in frames.items()}


def write_archive(path, members):
    Path(path).parent.mkdir(exist_ok=True)
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("name", ["study.csv.zip", "study.zip", "STUDY.ZIP"])
@pytest.mark.parametrize("prefix", ["", "./", "study/", "export/study/", "study\\"])
def test_an_archive_equals_its_directory(name, prefix, tables, frames, write_tables, assert_loads):
    members = {"study/": ""} | METADATA | {prefix + file: text for file, text in tables.items()}
    dataset = assert_loads(write_archive(name, members))
    assert dataset.notes == load_dataset(write_tables(frames)).notes
    assert dataset.views.names == ("a", "b")


@pytest.mark.parametrize("member", ["a.csv", "study/a.csv", "a", "../a.csv", ".a.csv"])
def test_one_table_takes_the_archive_name(member, tables, expected_data):
    extras = {} if member == ".a.csv" else {"README.txt": "About the study."}
    members = {member: tables["a.csv"]} | METADATA | extras
    dataset = load_dataset(write_archive("rna.csv.zip", members))
    assert dataset.views.names == ("rna",)
    np.testing.assert_array_equal(dataset.views[0], expected_data[0])


def test_settings_and_a_manifest_apply(tables):
    write_archive("study.zip", tables | {"dataset.toml": '[files."a.csv"]\nrole = "ignore"'})
    assert load_dataset("study.zip").views.names == ("b",)
    dataset = load_dataset("study.zip:views=a:labels=none")
    assert (dataset.views.names, dataset.labels) == (("a",), None)


def test_tables_without_ids_or_headers_are_read(frames, assert_loads):
    members = {f"{n}.csv": f.to_csv(index=False, header=False) for n, f in frames.items()}
    assert_loads(write_archive("study.zip", members))


@pytest.mark.parametrize("archived", [("a", "b"), ("b", "labels"), ("a", "b", "labels")])
def test_an_archive_in_a_directory_adds_its_tables(
    archived, tables, frames, write_tables, assert_loads
):
    write_tables({name: frame for name, frame in frames.items() if name not in archived})
    write_archive("d/study.csv.zip", {f"{name}.csv": tables[f"{name}.csv"] for name in archived})
    assert assert_loads("d").views.names == ("a", "b")
    assert load_dataset("d:views=b").views.names == ("b",)


def test_an_archive_without_a_table_suffix_is_ignored(tables, frames, write_tables, assert_loads):
    write_archive("d/backup.zip", tables)
    assert "Left out: backup.zip." in assert_loads(write_tables(frames)).notes


def test_a_duplicate_file_name_raises_unless_ignored(
    tables, frames, write_tables, get_error_message, assert_loads
):
    write_archive("d/study.csv.zip", tables)
    assert "in study.csv.zip conflicts" in get_error_message(write_tables(frames))
    Path("d/dataset.toml").write_text('[files."study.csv.zip"]\nrole = "ignore"')
    assert_loads("d")


@pytest.mark.parametrize("member", ["../c.csv", "x/../../c.csv", "..\\c.csv", "{}/c.csv"])
def test_a_member_outside_the_archive_raises(member, tables, get_error_message, tmp_path):
    write_archive("study.zip", tables | {member.format(tmp_path): "1,2"})
    assert "is absolute or contains '..'" in get_error_message("study.zip")
    assert not list(tmp_path.rglob("c.csv"))


def test_a_symbolic_link_raises(tables, get_error_message):
    link = ZipInfo("c.csv")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    write_archive("study.zip", tables | {link: "a.csv"})
    assert "symbolic link" in get_error_message("study.zip")


def test_the_size_limit_applies_to_the_sum_of_members(tables, get_error_message, monkeypatch):
    limit = sum(map(len, tables.values())) - 1
    monkeypatch.setattr("mvbench.data.readers.formats.validation.MAX_BYTES", limit)
    assert f"exceeds the limit of {limit:,}" in get_error_message(
        write_archive("study.zip", tables)
    )


def test_only_single_table_archives_may_be_nested(tables, get_error_message, assert_loads):
    inner = Path(write_archive("inner.csv.zip", tables)).read_bytes()
    write_archive("study.zip", {"inner.csv.zip": inner})
    assert "nested archive contains several tables" in get_error_message("study.zip")
    inner = Path(write_archive("a.csv.zip", {"a.csv": tables.pop("a.csv")})).read_bytes()
    assert_loads(write_archive("study.zip", tables | {"a.csv.zip": inner}))


@pytest.mark.parametrize("name", ["study.zip", "study.csv.zip"])
def test_an_unreadable_archive_raises_with_its_cause(name, tables, get_error_message):
    assert "contains no files" in get_error_message(write_archive(name, {}))
    content = bytearray(Path(write_archive(name, tables)).read_bytes())
    Path(name).write_bytes(content[:-40])
    assert "truncated" in get_error_message(name)
    content[content.rindex(b"PK\1\2") + 8] |= 1  # The encryption flag of the last member.
    Path(name).write_bytes(content)
    assert "encrypted" in get_error_message(name)


def test_a_full_disk_is_not_reported_as_corruption(tables, get_error_message, monkeypatch):
    error = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr("shutil.copyfileobj", Mock(side_effect=error))
    message = get_error_message(write_archive("study.zip", tables))
    assert message.endswith("No space left on device.")
