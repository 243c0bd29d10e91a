"""Tests of the files that `mvbench.report` writes."""

import csv
import json
import re
import shutil
import subprocess
from html import unescape
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from markupsafe import escape
from msgspec.structs import replace

import mvbench
from mvbench.registry.methods import find_method_spec
from mvbench.registry.specs import Study
from mvbench.render.citations import format_bibliography, format_mvbench_entry
from mvbench.render.site import charts, labels
from mvbench.render.site.ablations import get_variant_label
from mvbench.render.site.confusion import build_confusion_chart, build_top_errors_table
from mvbench.results.table import Results, RunGroup
from mvbench.store.directory import Store

from ..support.fake_runs import SPECIAL_NAMES, make_dataset_names, make_fake_runs, write_store

(X,) = make_dataset_names(1)


def read_site_file(report, name):
    return (report.index.parent / name).read_text(encoding="utf-8")


def test_special_characters_are_escaped_in_markdown(full_report):
    html = (
        MarkdownIt("commonmark")
        .enable("table")
        .render(read_site_file(full_report, "LEADERBOARD.md"))
    )
    for name in SPECIAL_NAMES:
        assert re.search(f"<td[^>]*>{re.escape(escape(name))}</td>", html)
        assert re.search(f"<th[^>]*>{re.escape(escape(name))}</th>", html)
    assert "<script>" not in html


def test_special_characters_are_escaped_in_csv_and_json(full_report):
    runs = json.loads(read_site_file(full_report, "downloads/results.json"))["runs"]
    assert {run["method"] for run in runs} >= set(SPECIAL_NAMES)
    for file in ("runs.csv", "standings.csv"):
        rows = list(csv.DictReader(read_site_file(full_report, f"downloads/{file}").splitlines()))
        assert {row["method"] for row in rows} >= {*SPECIAL_NAMES[:-1], "'=1+1"}
        assert not any(value.startswith("=") for row in rows for value in row.values())


def test_latex_has_the_best_in_bold_the_second_underlined_and_names_escaped(full_report):
    latex = read_site_file(full_report, "downloads/other-acc.tex")
    rows = {line.split("&")[0].strip(): line for line in latex.splitlines()}
    assert rows["cca"].count(r"\textbf") == 5
    assert r"\underline" in rows["mflvc"] and r"\underline" not in rows["=1+1"]
    assert r"a\_b \& 50\%" in latex
    assert r"\textless{}script\textgreater{}" in latex


def test_bibtex_cites_each_paper_once_and_keeps_its_braces_balanced():
    citations = [find_method_spec(name).citation for name in ("singleb", "spectral-single:view=a")]
    entries = format_bibliography(citations, {"{": "}} @misc{x"})
    assert re.findall(r"^@(\w+)", entries, flags=re.MULTILINE) == ["inproceedings", "misc"]
    assert "A. Ng and M. Jordan and Y. Weiss" in entries
    assert entries.count("{") == entries.count("}")


def test_a_method_page_has_its_paper_ablation_and_curve(full_report):
    page = read_site_file(full_report, "methods/cca.html")
    for expected in (
        "Chaudhuri",
        "doi.org/10.1145/",
        "ridge=2",
        "Δ ACC",
        "lacking a view",
        "penalty",
    ):
        assert expected in page
    assert "cca:ridge=2" not in read_site_file(full_report, "index.html")


def test_variant_labels_come_from_the_study():
    variants = {"no b": {"b": 0}, "only {view}": {"view": "{view}"}}
    study = Study(name="s", summary="", vary={"a": [1, 2]}, variants=variants)

    def get_label(method, **settings):
        return get_variant_label(
            study, RunGroup(method, X, make_fake_runs(method, X, settings=settings))
        )

    assert get_label("m:b=0.0", a=1, b=0.0) == "no b"
    assert get_label("m:view=fou", a=1, view="fou") == "only fou"
    assert get_label("m:a=2", a=2, b=1.0) == "a=2"
    assert get_label("m:b=5.0", a=1, b=5.0) == get_label("m:a=7", a=7, b=1.0) == ""


def test_the_dataset_plot_names_its_source(full_report, tmp_path):
    assert "the prepared, joined views" in read_site_file(full_report, "datasets/multi-mnist.html")
    best, second = make_fake_runs("best", X, 1), make_fake_runs("second", X, 0.5)
    store = write_store(best + second, tmp_path / "store")
    embedding = np.random.default_rng(0).normal(size=(60, 4))
    Store(store).put_arrays(second[0], "embeddings", {"embedding": embedding})
    page = read_site_file(mvbench.report(store, site="site"), "datasets/synthetic.html")
    assert "the embedding of second" in page
    assert "Confusion matrix of best" in page


def test_an_edited_score_is_not_ranked_and_absent_data_is_unchecked(cli, tmp_path):
    edited = [
        replace(run, metrics=run.metrics | {"acc": 1.0}) for run in make_fake_runs("edited", X)
    ]
    runs = edited + make_fake_runs("a", X) + make_fake_runs("a", X, dataset="absent")
    result = cli("report", write_store(runs, tmp_path / "s"), "--site", "site", "--format", "json")
    rows = [row for row in json.loads(result.stdout)["standings"] if row["metric"] == "acc"]
    assert result.exit_code == 1
    assert [(row["method"], row["place"], row["check"]) for row in rows] == [
        ("a", 1, "unchecked"),
        ("edited", None, "failed"),
    ]
    assert "It claims acc" in Path("site/methods/edited.html").read_text(encoding="utf-8")


def test_rebuild_replaces_only_generated_files(cli):
    mvbench.report(Results(make_fake_runs("old", X)), site="site")
    Path("site/CNAME").write_text("mine")
    mvbench.report(Results(make_fake_runs("new", X)), site="site", markdown="LEADERBOARD.md")
    assert [path.name for path in Path("site/methods").iterdir()] == ["new.html"]
    assert Path("site/CNAME").exists()
    assert [*Path().rglob("LEADERBOARD.md")] == [Path("LEADERBOARD.md")]


@pytest.mark.parametrize("name", ["index.html", "site.css"])
def test_a_user_file_is_not_overwritten(name):
    Path(name).write_text("mine")
    with pytest.raises(mvbench.InputError, match="not written by mvbench"):
        mvbench.report(Results(make_fake_runs("a", X, dataset="absent")), site=".")
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_pareto_front_equals_the_undominated_points():
    rng = np.random.default_rng(0)
    for _ in range(50):
        points = {str(i): tuple(point) for i, point in enumerate(rng.integers(1, 6, (12, 2)))}
        undominated = {
            name
            for name, p in points.items()
            if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points.values())
        }
        assert set(charts.find_pareto_front(points)) == undominated


@pytest.mark.parametrize("width", charts.WIDTHS.values())
@pytest.mark.parametrize("spread", [0, 1, 10])
def test_thirty_labels_overlap_no_point_and_no_other_label(width, spread):
    rng = np.random.default_rng(spread)
    points = {
        f"method-{i}": (10 ** rng.normal(0, spread / 9), rng.normal(70, spread)) for i in range(30)
    }
    chart = charts.build_pareto_chart(points | {"outlier": (500, 20)}, width)
    boxes = []
    for marker in chart["markers"]:
        label, half = marker["label"], labels.FONT_SIZE / 2
        boxes.append(
            (label.x, label.y - half, label.x + labels.measure_text(marker["text"]), label.y + half)
        )
    for left, top, right, bottom in boxes:
        assert 0 <= left < right <= chart["size"][0] and 0 <= top < bottom <= chart["size"][1]
        assert not any(
            left < m["xy"][0] < right and top < m["xy"][1] < bottom for m in chart["markers"]
        )
    for a, b in combinations(boxes, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]


def test_the_confusion_matrix_puts_matched_clusters_on_the_diagonal():
    chart = build_confusion_chart(np.array(list("aaabbb")), np.array([2, 2, 0, 1, 1, 1]))
    assert [element[:3] for element in chart["cells"]] == [(0, 0, 2), (0, 2, 1), (1, 1, 3)]


def test_many_classes_keep_their_names_and_the_worst_pairs_are_listed():
    classes = np.repeat([f"leaf {number:02}" for number in range(100)], 4)
    clusters = np.repeat(np.arange(100)[::-1], 4)
    clusters[[0, 1, 8]] = clusters[[4, 4, 399]]
    chart = build_confusion_chart(classes, clusters)
    assert chart["rows"] == chart["columns"] == sorted(set(classes))
    assert build_top_errors_table(classes, clusters).sections == [
        [["leaf 00", "leaf 01", "2", "50"], ["leaf 02", "leaf 99", "1", "25"]]
    ]


def test_svg_files_use_no_css_variables(full_report):
    images = [path.read_text() for path in full_report.index.parent.rglob("*.svg")]
    assert len(images) > 10 and not any("var(" in image for image in images)


def test_pages_report_failed_runs_and_unavailable_datasets(full_report):
    assert "3 of 3 failed" in read_site_file(full_report, "methods/sumvc.html")
    page = read_site_file(full_report, "datasets/absent.html")
    assert page.index("was not available") < page.index("<table")


def test_dataset_page_has_the_caveat_of_the_development_suite():
    runs = make_fake_runs("a", X, dataset="yale") + make_fake_runs("a", X, dataset="cub")
    report = mvbench.report(Results(runs), site="site")
    caveat = "Bundled defaults were chosen on it, so their scores are optimistic."
    assert caveat in read_site_file(report, "datasets/yale.html")
    assert caveat not in read_site_file(report, "datasets/cub.html")


def test_submission_page_names_the_suites_except_those_with_large_datasets(full_report):
    page = read_site_file(full_report, "submit.html")
    assert "<code>development</code> suite first, and run <code>held-out</code> once" in page
    assert "--datasets held-out,core,extended\n" in page


def test_every_entry_on_a_page_is_in_the_bibliography(full_report):
    pages = "".join(path.read_text() for path in full_report.index.parent.rglob("*.html"))
    entries = re.findall(r"<code>(@.*?)</code>", pages, flags=re.DOTALL)
    assert len(entries) > 8
    assert all(
        unescape(e) in read_site_file(full_report, "downloads/references.bib") for e in entries
    )


@pytest.mark.skipif(not shutil.which("bibtex"), reason="bibtex is not on the PATH")
def test_the_full_bibliography_compiles():
    citations = filter(
        None, (find_method_spec(method["name"]).citation for method in mvbench.list("methods"))
    )
    entries = format_mvbench_entry("https://example.org/a_b") + format_bibliography(
        citations, {"a_b & 50%": "Ö #1"}
    )
    Path("all.bib").write_text(entries, encoding="utf-8")
    Path("all.tex").write_text(
        r"\documentclass{article}\begin{document}\nocite{*}\bibliographystyle{plain}"
        r"\bibliography{all}\end{document}"
    )
    latex = ["pdflatex", "-interaction=nonstopmode", "all"]
    for command in (latex, ["bibtex", "all"], latex):
        subprocess.run(command, check=True, capture_output=True)
    assert re.findall("Warning--(.*)", Path("all.blg").read_text()) == ["empty author in 2026moe"]
    items = Path("all.bbl").read_text()
    assert items.count(r"\bibitem") == entries.count("\n@") + 2
    assert "The authors are not known" in items


@pytest.mark.parametrize("url", ["javascript:alert(1)", "example.org/x", "https://a b"])
def test_the_repository_must_be_an_http_url(url):
    with pytest.raises(mvbench.InputError, match="https://"):
        mvbench.report(Results(make_fake_runs("a", X)), site="site", repository=url)
