"""Runs every command that the site shows, with small datasets in the ranked suites."""

import re
import shlex
import subprocess
import sys
from html import unescape
from pathlib import Path

import pytest

import mvbench
from mvbench.registry.discovery import SpecIndex, get_registry
from mvbench.results.published import load_paper

from ..support.fake_runs import make_dataset_names

DATASETS = dict(zip(("held-out", "core", "extended"), make_dataset_names(3), strict=True))


def register_small_suites():
    get_registry.cache_clear()
    get_registry().suites = SpecIndex("suite")
    for name, dataset in DATASETS.items():
        suite = mvbench.Suite(name=name, datasets=[dataset], ranked=True, blind=name == "held-out")
        get_registry().suites.add_spec("tests", suite)


@pytest.fixture
def plugin_directory(monkeypatch):
    """A directory for installed plugins, on the import path of this process and its workers."""
    directory = Path("plugins").absolute()
    directory.mkdir()
    monkeypatch.syspath_prepend(directory)
    monkeypatch.setenv("PYTHONPATH", str(directory))
    register_small_suites()
    yield directory
    get_registry.cache_clear()


def extract_commands(page):
    blocks = re.findall(r"<pre[^>]*><code>(.*?)</code>", page.read_text("utf-8"), flags=re.DOTALL)
    return [line for block in blocks if block[0] != "@" for line in unescape(block).splitlines()]


def test_printed_commands_succeed_and_a_submission_is_ranked(cli, plugin_directory, monkeypatch):
    monkeypatch.setattr("mvbench.render.site.build.load_papers", lambda: [load_paper("lmvsc")])
    first = DATASETS["held-out"]
    mvbench.compare("cca", "held-out", missing=[0.2], out="existing")
    mvbench.compare("cca:ridge=2", first, seeds=2, out="existing")
    mvbench.tune("cca", first, trials=2, seeds=2, out="existing")
    report = mvbench.report("existing", site="published", repository="https://example.org/x.git")
    pages = sorted(report.index.parent.rglob("*.html"))
    lines = dict.fromkeys(line for page in pages for line in extract_commands(page))
    assert "mvbench.load_dataset('synthetic')" in lines

    executed = set()
    for line in lines:
        match shlex.split(line):
            case ["git", "clone", url, directory]:
                assert url == "https://example.org/x.git" and f"pip install ./{directory}" in lines
            case ["pip", "install", "./mvbench"]:
                pass  # test_packaging.py installs the checkout.
            case ["pip", "install", "-e", directory]:
                options = ["--no-deps", "--no-index", "--no-build-isolation"]
                options += ["--target", plugin_directory, directory]
                subprocess.run([sys.executable, "-m", "pip", "install", *options], check=True)
                register_small_suites()
            case ["mvbench", command, *rest]:
                result = cli(command, *rest)
                assert result.exit_code == 0, f"{line}\n{result.output}"
                executed.add(command)
            case _:
                assert eval(line, {"mvbench": mvbench}).name == "synthetic"
    assert executed == {
        "compare",
        "tune",
        "report",
        "info",
        "reproduce",
        "new",
        "check",
        "pack",
        "verify",
    }
    merged_report = mvbench.report("existing", "submission", site="published")
    assert merged_report.leaderboard.ranking_tables[0].rankings["acc"].get_row("my-method")
