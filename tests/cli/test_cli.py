import csv
import io
import json
import subprocess
import sys

import pytest

import mvbench
from mvbench.render.table import Entry, Table
from mvbench.render.terminal import print_table
from mvbench.render.text import render_csv, render_latex, render_markdown
from mvbench.settings import ParsedName

PLUGIN = """from mvbench import MethodSpec, hookimpl
@hookimpl
def mvbench_register(register):
    register(MethodSpec(name={name!r}, target="stubs:Nearest"))
"""


@pytest.mark.parametrize("command", ["--help", "list"])
def test_help_and_list_import_no_numeric_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "mvbench", command]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported and not {"torch", "sklearn", "numpy"} & imported
    assert "broken" not in result.stderr


def test_every_format_shows_the_same_runs(cli, stubs):
    def get_output(output_format):
        methods = "stubs.py:Nearest,stubs.py:ByPosition"
        data = "synthetic:samples=99:noise=0.01"
        result = cli("compare", "--methods", methods, "--datasets", data, "--format", output_format)
        assert result.exit_code == 0
        return result.stdout

    runs = json.loads(get_output("json"))["runs"]
    fields = {"method", "dataset", "seed", "status", "error", "cached", "metrics"}
    assert fields | {"fit_seconds", "cpu_seconds", "peak_memory_mb"} <= runs[0].keys()
    rows = list(csv.DictReader(io.StringIO(get_output("csv"))))
    assert [float(row["acc"]) for row in rows] == [run["metrics"]["acc"] for run in runs]
    best = f"{20 * sum(run['metrics']['acc'] for run in runs[:5]):.1f}"
    assert f"**{best} ± " in get_output("markdown")
    assert rf"\textbf{{{best} $\pm$ " in get_output("latex")
    [row] = [line for line in get_output("table").splitlines() if "Nearest" in line]
    assert f"{best} ± " in row and "*" in row


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare --methods melmo", "Did you mean 'melmoe'"),
        ("compare --methods cca:rigde=1", "Did you mean 'ridge'"),
        ("compare --methods cca:ridge=much", "invalid value 'much' for 'ridge'"),
        ("compare --methods cca:ridge", "needs a value"),
        ("compare --methods cca:preset=papr", "preset 'papr'"),
        ("compare --methods cca:n_clusters=3", "--clusters"),
        ("compare --methods nowhere.py:Mine", "no file 'nowhere.py'"),
        ("compare --methods nowhere.at_all:Mine", "Cannot find the module"),
        ("compare --methods stubs.py:Neerest", "Did you mean 'Nearest'"),
        ("compare --methods stubs.py", "Name the class"),
        ("compare --methods cca --datasets handwriten", "Did you mean 'handwritten'"),
        ("compare --methods cca --seeds 0", "number of seeds"),
        ("compare --methods cca --jobs 0", "jobs"),
        ("compare --methods cca --max-memory lots", "amount of memory"),
        ("compare --methods cca --missing 1.5", "missing"),
        ("compare --methods cca --device cuda:99", "no device 'cuda:99'"),
        ("compare --methods stubs.py:Nearest --clusters 5000", "exceeds its 2000 samples"),
        ("ablate --method melmoe --study layer", "Did you mean 'layers'"),
        ("ablate --method cca --vary ridge", "Expected KEY=V1,V2"),
        ("reproduce melmo", "Did you mean 'melmoe'"),
        ("info mscbi", "Did you mean 'mscib'"),
        ("new 1st", "Invalid name '1st'"),
        ("compair", "Did you mean 'compare'"),
    ],
)
def test_invalid_arguments_are_reported(cli, stubs, arguments, message):
    result = cli(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_list_gives_families_years_and_limits(cli):
    methods = {method["name"]: method for method in mvbench.list("methods")}
    assert [methods["gmc"][key] for key in ("year", "max_samples")] == [2020, 20_000]
    assert methods["autofuse"]["year"] is None and methods["autofuse"]["missing_views"]
    text = " ".join(cli("list", "methods").stdout.split())
    assert text.index("co-pair graph 2011") < text.index("gmc graph 2020") < text.index(" deep ")
    assert "gmc 20,000" in text and "Made for missing views: apadc" in text


def test_list_gives_the_size_of_each_dataset(cli):
    rows = [line.split() for line in cli("list", "datasets").stdout.splitlines()]
    sizes = {row[0]: row[-3:] for row in rows if row}
    assert sizes["handwritten"] == ["2,000", "10", "6"] and sizes["cora"] == ["2,708", "7", "2"]
    datasets = {dataset["name"]: dataset for dataset in mvbench.list("datasets")}
    assert datasets["tcga-gbm"]["classes"] is None and datasets["synthetic"]["samples"] is None


def test_list_and_info(cli):
    names = [
        entry["name"] for entry in json.loads(cli("list", "methods", "--format", "json").stdout)
    ]
    assert {"melmoe", "mscib", "autofuse", "cca"} <= set(names)
    info = json.loads(cli("info", "handwritten-2v", "--format", "json").stdout)
    assert (info["samples"], info["classes"]) == (2000, 10)
    assert [(view["name"], view["width"]) for view in info["views"]] == [("fou", 76), ("fac", 216)]
    assert "CC BY 4.0" in cli("info", "handwritten-2v").stdout
    assert mvbench.info("cca:ridge=2")["settings"]["ridge"] == 2
    assert "digit-pairs" in cli("info", "quick").stdout


def test_a_broken_plugin_is_reported_and_the_rest_work(cli, install):
    install("faulty", "raise ImportError('no such library')")
    install("working", PLUGIN.format(name="working"))
    result = cli("list", "methods")
    assert result.exit_code == 0 and "working" in result.stdout
    assert "faulty" in result.stderr and "no such library" in result.stderr


def test_a_name_conflict_reports_both_plugins(cli, install):
    install("duplicate", PLUGIN.format(name="cca"))
    result = cli("compare", "--methods", "cca")
    assert result.exit_code == 2
    assert "duplicate" in result.stderr and "mvbench_baselines" in result.stderr


def test_settings_are_split_from_paths_and_import_paths():
    parsed = ParsedName.parse("a/b.py:Mine:rate=1e-3:device-kind=cuda:1")
    assert parsed == ParsedName("a/b.py:Mine", {"rate": "1e-3", "device_kind": "cuda:1"})


def test_user_text_is_escaped_in_every_format(capsys):
    names = ["<script>", "a_b & 50%", "x|y", "[bold]", "=1+1", ":smile:"]
    table = Table(header=["Name"], sections=[[[Entry(name)] for name in names]])
    print_table(table)
    assert capsys.readouterr().out.splitlines()[2:] == names
    for expected in (r"\<script\>", r"a\_b \& 50%", r"x\|y", r"\[bold\]"):
        assert expected in render_markdown(table)
    for expected in (r"\textless{}script", r"a\_b \& 50\%", r"x\textbar{}y", "{[}bold{]}"):
        assert expected in render_latex(table)
    assert (
        render_csv([{"a": "=1+1", "b": "-12", "c": -0.5, "d": "-1+2"}])
        == "a,b,c,d\n'=1+1,-12,-0.5,'-1+2\n"
    )
