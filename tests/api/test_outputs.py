"""No command replaces its inputs, or a file that mvbench did not write."""

import errno
import os
import resource
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest

import mvbench
from mvbench.api.outputs import OutputWriter
from mvbench.files import open_output_file

DATA = "synthetic:samples=60"


@pytest.fixture
def run_cluster(cli, stubs, blobs):
    Path("data").mkdir()
    Path("truth.csv").write_text("label\n" + "".join(f"c{label}\n" for label in blobs.labels))
    Path("data/labels.csv").symlink_to("../truth.csv")
    for name, view in zip("ab", blobs.views, strict=True):
        Path(f"data/{name}.csv").write_text("\n".join(",".join(map(str, row)) for row in view))
    Path("mine.py").write_text("from stubs import Nearest\nclass Mine(Nearest): pass\n")
    return lambda *arguments: cli(
        "cluster", "data", "--method", "mine.py:Mine", "--labels-out", *arguments
    )


@pytest.mark.parametrize("name", ["truth.csv", "link.csv", "hard.csv", "mine.py", "stubs.py"])
def test_an_input_is_never_replaced(run_cluster, name):
    Path("link.csv").symlink_to("data/a.csv")
    Path("hard.csv").hardlink_to("data/b.csv")
    before = Path(name).read_bytes()
    assert run_cluster(name, "--overwrite").exit_code == 2
    assert Path(name).read_bytes() == before


def test_replacing_an_edited_output_requires_overwrite(run_cluster):
    assert run_cluster("out.csv").exit_code == run_cluster("out.csv", "--seed", 1).exit_code == 0
    Path("out.csv").write_text(edited := Path("out.csv").read_text() + "my note\n")
    result = run_cluster("out.csv")
    assert result.exit_code == 2 and "--overwrite" in result.stderr
    assert Path("out.csv").read_text() == edited
    assert run_cluster("out.csv", "--overwrite").exit_code == 0
    assert "my note" not in Path("out.csv").read_text()


@pytest.mark.parametrize(
    ("paths", "message"),
    [(["a.csv", "./a.csv"], "'a.csv' is given more than once"), (["."], "is a directory")],
)
def test_a_duplicate_or_directory_output_path_is_rejected(paths, message):
    with pytest.raises(mvbench.InputError, match=message):
        OutputWriter(overwrite=True).validate_paths(*paths)


def test_links_pipes_and_modes_are_preserved():
    Path("real").touch(mode=0o640)
    Path("soft").symlink_to("real")
    OutputWriter(overwrite=False).write_text("soft", "first")
    assert Path("soft").is_symlink() and Path("real").read_text() == "first"
    assert Path("real").stat().st_mode & 0o777 == 0o640
    Path("hard").hardlink_to("real")
    OutputWriter(overwrite=False).write_text("hard", "second")
    assert Path("real").read_text() == "second"

    os.mkfifo("pipe")
    writer = threading.Thread(
        target=OutputWriter(overwrite=False).write_text, args=("pipe", "third")
    )
    writer.start()
    assert Path("pipe").read_text() == "third" and Path("pipe").is_fifo()
    writer.join()


@pytest.fixture
def linked_output():
    Path("output").mkdir()
    (path := Path("output/scores.csv")).write_text("old content")
    Path("link.csv").hardlink_to(path)
    return path


def assert_linked_content(path, expected):
    assert path.read_text() == expected
    assert path.samefile("link.csv")
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("content", ["", "new", "new content that is longer"])
def test_hard_links_share_the_new_content(linked_output, content):
    OutputWriter(overwrite=True).write_text(linked_output, content)
    assert_linked_content(linked_output, content)


def test_a_hard_linked_output_survives_a_file_size_limit(linked_output):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(mvbench.InputError, match=r"Cannot write .*File too large"):
            OutputWriter(overwrite=True).write_text(linked_output, "x" * 2000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_linked_content(linked_output, "old content")


@pytest.mark.parametrize("content", ["new", "new content that is longer"])
def test_a_hard_linked_output_is_rolled_back_on_a_full_disk(linked_output, content, monkeypatch):
    error = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(os, "fsync", Mock(side_effect=[error, None]))
    with pytest.raises(mvbench.InputError, match="No space left"):
        OutputWriter(overwrite=True).write_text(linked_output, content)
    assert_linked_content(linked_output, "old content")


def test_a_hard_linked_output_survives_an_interrupted_writer(linked_output):
    with pytest.raises(KeyboardInterrupt), open_output_file(linked_output) as file:
        file.write(b"partial")
        raise KeyboardInterrupt
    assert_linked_content(linked_output, "old content")


def test_a_report_replaces_neither_a_readme_nor_its_results(cli, stubs):
    [pack] = mvbench.pack(mvbench.compare("stubs.py:Nearest", DATA, seeds=1), to="packs")
    Path("README.md").write_text("Mine.")
    report = ["report", "packs", "--site", "site", "--markdown"]
    assert cli(*report, "README.md").exit_code == cli(*report, pack, "--overwrite").exit_code == 2
    assert Path("README.md").read_text() == "Mine." and mvbench.verify(pack).passed


def test_a_table_does_not_replace_the_method(cli, stubs):
    before = stubs.read_bytes()
    command = ["compare", "--methods", "stubs.py:Nearest", "--datasets", DATA, "--seeds", 1]
    assert cli(*command, "--tex", "stubs.py", "--overwrite").exit_code == 2
    assert stubs.read_bytes() == before


def test_a_figure_does_not_replace_a_user_file(stubs):
    options = {"seeds": 1, "missing": [0.2], "figures": "paper", "figure_format": "svg"}
    Path("paper").mkdir()
    Path("paper/missing.svg").write_text("mine")
    with pytest.raises(mvbench.InputError, match="--overwrite"):
        mvbench.compare("stubs.py:ByPosition", DATA, **options)
    assert Path("paper/missing.svg").read_text() == "mine"
    mvbench.compare("stubs.py:ByPosition", DATA, **options, overwrite=True)
    assert mvbench.compare("stubs.py:ByPosition", DATA, **options).figures
