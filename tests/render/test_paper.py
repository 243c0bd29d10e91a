"""Tests of the tables and figures in the paper layout."""

import re
import shutil
import subprocess
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse, stats

import mvbench
from mvbench.data.variants import make_variant
from mvbench.render.paper.wide import build_wide_tables
from mvbench.render.table import Table
from mvbench.render.text import render_html, render_latex_floats
from mvbench.results import statistics
from mvbench.results.significance import compute_significance
from mvbench.results.table import Results
from mvbench.store.record import Run

pytestmark = pytest.mark.usefixtures("stubs")
DATA = [f"synthetic:samples=60:seed={seed}" for seed in range(2)]


def get_texts(table):
    return [[[entry.text for entry in row] for row in section] for section in table.get_entries()]


def test_the_paper_table_lists_ours_last_and_writes_a_bibliography(cli):
    methods = "stubs.py:ByPosition,cca,multite"
    command = ["compare", "--methods", methods, "--datasets", ",".join(DATA), "--seeds", 2]
    command += ["--layout", "paper", "--metrics", "ACC,purity", "--ours", "Mine & co"]
    output = cli(*command, "--format", "latex", "--tex", "out/main.tex").stdout
    assert output == Path("out/main.tex").read_text()
    rows = [line for line in output.splitlines() if line.endswith(r"\\")]
    assert rows[0].count(r"\multicolumn{2}") == 2 and rows[1].count("Purity") == 2
    assert [row.split(" & ")[0].split("~")[0].strip() for row in rows[2:]] == [
        *("CCA (2009)", "MultiTE-style (2018)", r"Mine \& co"),
    ]
    assert r"\textbf" in rows[2] + rows[3] and r"\textbf" not in rows[4] and r"\underline" in output
    bibliography = Path("out/main.bib").read_text()
    assert re.findall(r"\\cite\{(\w+)", output) == re.findall(r"@\w+\{(\w+)", bibliography)
    assert "references.bib" in cli(*command, "--format", "latex").stderr
    assert f"{DATA[0]} Purity" in cli(*command, "--format", "markdown").stdout


def test_the_other_tables_come_from_the_same_runs():
    results = mvbench.compare("stubs.py:Nearest,stubs.py:ByPosition", DATA, seeds=2)
    [dataset_table] = results.laid_out("datasets").build_tables()
    widths = " / ".join(map(str, mvbench.load_dataset(DATA[0]).views.widths))
    assert get_texts(dataset_table)[0][0] == [DATA[0], "60", "5", "3", widths]
    [times] = results.laid_out("times").build_tables()
    assert times.header == ["Method", *DATA]
    assert (
        get_texts(times)[0][0][1] == f"{results.get_groups(DATA[0])[0].get_mean('cpu_seconds'):.2f}"
    )
    per_dataset, overall = results.laid_out("significance").build_tables()
    assert "ByPosition" in per_dataset.title and get_texts(per_dataset)[0][0][1].startswith("-")
    assert [row[:2] for row in get_texts(overall)[0]] == [
        ["Nearest", "1.00"],
        ["ByPosition", "2.00"],
    ]


def test_significance_matches_scipy_on_five_datasets():
    scores = np.random.default_rng(0).normal([0.5, 0.52, 0.56], 0.03, size=(5, 4, 3))
    results = Results(
        Run(method="abc"[m], dataset=str(d), seed=seed, status="ok", metrics={"acc": value})
        for (d, seed, m), value in np.ndenumerate(scores)
    )
    actual, means = compute_significance(results, "c", "acc"), scores.mean(axis=1)

    def adjust_holm(p_values):
        low, high = sorted(p_values)
        return [min(1, 2 * low if p == low else max(2 * low, high)) for p in p_values]

    for d in range(5):
        expected = [stats.ttest_rel(scores[d, :, 2], scores[d, :, m]).pvalue for m in (0, 1)]
        p_values = [test.p_value for test in actual.by_dataset[str(d)].values()]
        assert p_values == pytest.approx(adjust_holm(expected))
    expected = [stats.wilcoxon(means[:, 2], means[:, m]).pvalue for m in (0, 1)]
    p_values = [test.p_value for test in actual.overall.values()]
    assert p_values == pytest.approx(adjust_holm(expected))
    statistic = np.square(statistics.compute_ranks(means).sum(axis=0)).sum()
    null_rank_sums = np.array(list(product(permutations((1, 2, 3)), repeat=5))).sum(axis=1)
    assert actual.friedman_p == pytest.approx(
        (np.square(null_rank_sums).sum(1) >= statistic).mean(), abs=0.005
    )


def test_ablation_tables_use_checkmarks_or_rows_and_list_the_default_once():
    Path("parts.py").write_text(
        "from stubs import *\nfrom mvbench import Study\nclass Parts(Nearest):\n"
        "    variants = {'no a': {'a': 0}, 'same': {'a': 1}}\n"
        "    studies = [Study(name='s', summary='', variants=variants)]\n"
        "    def __init__(self, n_clusters, a=1.0, b=True):\n"
        "        super().__init__(n_clusters, 0, scale=a)\n"
    )
    options = {"seeds": 1, "layout": "paper", "ours": "Full", "metrics": "nmi"}
    switches = {"a": [0, 1], "b": [False, True]}
    [checkmarks] = mvbench.ablate("parts.py:Parts", DATA, vary=switches, **options).build_tables()
    assert checkmarks.header == ["", "a", "b", *DATA]
    assert [[row[:3] for row in group] for group in get_texts(checkmarks)] == [
        [["", "", ""], ["", "", "✓"], ["", "✓", ""]],
        [["Full", "✓", "✓"]],
    ]
    [rows] = mvbench.ablate("parts.py:Parts", DATA, **options).build_tables()
    assert [[row[0] for row in group] for group in get_texts(rows)] == [["w/o a"], ["Full"]]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on the PATH")
def test_a_large_table_is_split_to_fit_pages_without_loss():
    row_labels = [[[f"m_{n} & 100%"] for n in range(59)], [["ours"]]]
    columns = {
        f"set#{d}": {m: [f"{d}{r:02}.{k} ± 10.0" for r in range(60)] for k, m in enumerate("ABC")}
        for d in range(7)
    }
    tables = build_wide_tables("Scores", ["Method"], row_labels, columns, ["A note."])
    actual = [text for g in tables for group in get_texts(g) for row in group for text in row[1:]]
    assert sorted(actual) == sorted(t for c in columns.values() for m in c.values() for t in m)
    Path("main.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}Text."
        f"\n{render_latex_floats(tables)}\n\\end{{document}}"
    )
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "main"], text=True)
    assert len(tables) == 6 and "Overfull" not in log and "too large" not in log


def test_figures_are_vector_files_at_column_width_without_a_title():
    grid = {"scale": [1, 2], "pause": [0, 0.001]}
    options = {"seeds": 1, "layout": "paper", "metrics": "f1", "figures": "figures"}
    [heatmap] = mvbench.ablate("stubs.py:Nearest", DATA[0], vary=grid, **options).figures
    assert heatmap.suffix == ".pdf" and b"/MediaBox [ 0 0 237.6 " in heatmap.read_bytes()
    assert b"Type3" not in heatmap.read_bytes()
    methods = "stubs.py:Nearest,stubs.py:Nearest:scale=2"
    results = mvbench.compare(methods, DATA[0], unaligned=[0.5], figure_format="svg", **options)
    curves, panel_titles = (
        re.findall("<!-- (.*) -->", path.read_text()) for path in results.figures
    )
    assert panel_titles == ["Nearest", "Nearest (scale=2)"] and "Pairwise F1 × 100" in curves
    assert not any("synthetic" in text for text in curves)
    clean, unaligned = (
        results.groups["stubs.py:Nearest", name].get_mean("f1") for name in results.datasets
    )
    assert get_texts(results.build_tables()[-1])[0][0][-1] == f"{100 * (unaligned - clean):+.1f}"


def test_unaligned_permutes_a_fraction_of_rows_except_in_the_first_view():
    rows = np.arange(50.0)[:, None] + [1, 2]
    graph = sparse.csr_array(np.diag(np.arange(1.0, 51)))
    data = mvbench.Dataset(
        views=mvbench.Views.of([rows, rows, graph], kinds=["real", "real", "graph"])
    )
    first, second, third = make_variant(data, {"unaligned": "0.4"}).views
    assert (first == rows).all() and sorted(second[:, 0]) == list(rows[:, 0])
    moved = second[:, 0] != rows[:, 0]
    assert moved.sum() == 20 and ((third.diagonal() != rows[:, 0]) == moved).all()
    assert sorted(third.diagonal()) == list(rows[:, 0])
    assert (make_variant(data, {"unaligned": "0.4"}).views[1] == second).all()


def test_user_text_is_escaped_in_html():
    html = render_html(Table(header=["<b>"], sections=[[["<script>"]]], title="<i>", notes=["a&b"]))
    assert "<script>" not in html and "<i>" not in html and "a&amp;b" in html


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--metrics acc,purty", "Did you mean 'purity'"),
        ("--metrics silhouette", "only for data without labels"),
        ("--ours Mine", "Use --ours cca=Mine"),
        ("--ours ccb=Mine", "Did you mean 'cca'"),
        ("--tex stubs.py", "--overwrite"),
    ],
)
def test_invalid_options_are_reported_before_any_fit(cli, options, message):
    result = cli("compare", "--methods", "cca", *options.split())
    assert result.exit_code == 2 and message in result.stderr
    assert not Path("mvbench-results").exists()
