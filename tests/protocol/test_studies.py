import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import mvbench
from mvbench.protocol.metrics import compute_scores
from mvbench.render.published import build_published_rows, build_published_tables
from mvbench.results.published import compute_min_nmi, load_papers, load_papers_by_method
from mvbench.results.table import Results
from mvbench.store.names import get_base_name
from mvbench.store.record import Run

DATA = "synthetic:samples=150"
PAPERS = {paper.method: paper for paper in load_papers()}


def test_a_grid_reports_each_variant_against_the_default(stubs):
    grid = {"scale": [1, 0], "missing": [0, 0.5]}
    ablation = mvbench.ablate("stubs.py:Nearest", DATA, vary=grid, seeds=4, figure_format="svg")
    by_name = {variant["variant"]: variant for variant in ablation.differences()}
    assert len(by_name) == 4 and by_name["scale=1, missing=0"]["difference"] == 0

    changed = by_name["scale=0, missing=0.5"]
    variant = ablation.groups[changed["method"], changed["dataset"]].get_values("acc")
    default = ablation.groups["stubs.py:Nearest", DATA].get_values("acc")
    assert changed["interval"] == pytest.approx(
        stats.ttest_rel(variant, default).confidence_interval()
    )
    assert "<svg" in ablation.figures[0].read_text()


def test_an_ablation_over_several_datasets_opens_with_the_mean_change(stubs):
    datasets = [DATA, f"{DATA}:seed=1", f"{DATA}:seed=2"]
    ablation = mvbench.ablate("stubs.py:Nearest", datasets, vary={"scale": [0]}, seeds=2)
    changed, default = (
        [ablation.groups[method, name].get_mean("acc") for name in datasets]
        for method in ("stubs.py:Nearest:scale=0", "stubs.py:Nearest")
    )
    (change,) = ablation.to_dict()["mean_changes"]
    assert change["difference"] == pytest.approx(np.mean(changed) - np.mean(default))
    low, high = 100 * np.array(stats.ttest_rel(changed, default).confidence_interval())
    assert f"[{low:+.1f}, {high:+.1f}]" in ablation.build_tables()[0].sections[0][0][2]
    single_dataset = mvbench.ablate("stubs.py:Nearest", DATA, vary={"scale": [0]}, seeds=2)
    assert not single_dataset.mean_changes() and len(single_dataset.build_tables()) == 1


def test_declared_studies_vary_the_data_and_the_method(cli):
    result = cli(
        *("ablate", "--method", "mscib", "--datasets", f"{DATA}:views=3", "--seeds", 1),
        *("--study", "views,representation", "--format", "json", "--figure-format", "pdf"),
    )
    variants = [variant["variant"] for variant in json.loads(result.stdout)["variants"]]
    assert result.exit_code == 0 and variants[:2] == ["first 2 views", "first 3 views"]
    assert sum("view3" in variant for variant in variants) == 2
    assert len(list(Path("mvbench-results/figures").glob("*.pdf"))) == 2


def test_training_figures_do_not_change_the_labels():
    method = "melmoe:stage1=40:stage2=40"
    without_figures = mvbench.compare(method, DATA, seeds=1, out="no-figures")
    with_figures = mvbench.compare(method, DATA, seeds=1, figures="figures")
    kinds = {path.stem.rpartition("_")[2] for path in with_figures.figures if path.stat().st_size}
    assert kinds == {"tsne", "tsne-training", "training", "experts"}
    assert with_figures.runs[0].labels == without_figures.runs[0].labels
    assert len(with_figures.runs[0].curve) > 3 and not without_figures.runs[0].curve


def test_reproduce_reports_its_cost_and_substitutions(cli, monkeypatch):
    monkeypatch.delenv("MVBENCH_DATA", raising=False)
    dry_run = cli("reproduce", "melmoe", "--no-baselines", "--dry-run")
    assert "Estimated cost" in dry_run.stderr and not Path("mvbench-results/runs").exists()

    result = mvbench.reproduce("melmoe", seeds=1, baselines=False, ablations=False, datasets="cora")
    statuses = {row["default_verdict"] for row in result.published() if row["dataset"] == "cora"}
    assert statuses == {"data unavailable"}

    from mvbench.api.reproduce import _Planner

    planner = _Planner([PAPERS["melmoe"]], ())
    assert {plan.default.dataset.name for plan in planner.plan_ablations()} == {"handwritten-2v"}
    assert "notting-hill" in planner.substitutions[0]


def test_a_baseline_is_reproduced_from_its_row_in_another_paper():
    result = mvbench.reproduce("sgf", preset="paper", datasets="handwritten-2v", seeds=1)
    assert set(result.methods) == {"sgf", "sgf:preset=paper"}
    (row,) = (c for c in result.published() if c["paper_mean"] and c["metric"] == "acc")
    assert (row["published"], row["paper"]) == (0.9425, PAPERS["melmoe"].title)
    assert row["paper_mean"] == pytest.approx(0.9425, abs=0.02)
    assert "not from the method's own paper" in result.to_markdown()


def test_every_published_method_has_sources_with_its_paper_first():
    sources = load_papers_by_method()
    assert set(sources) == {
        get_base_name(f.method) for p in PAPERS.values() for f in p.iter_scores()
    }
    assert all(sources[name][0] == paper for name, paper in PAPERS.items())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sgff"], "Did you mean 'sgf'"),
        (["kmeans-concat"], "No published score of kmeans-concat"),
        (["multite", "--preset", "paper"], "has no preset 'paper'"),
        (["gmc", "--datasets", "cora"], "3sources, bbc4view, handwritten"),
    ],
)
def test_reproduce_reports_invalid_requests(cli, arguments, message):
    result = cli("reproduce", *arguments)
    assert result.exit_code == 2 and message in " ".join(result.stderr.split())


def make_run(method, dataset, acc):
    metrics = {"acc": acc, "nmi": 0.5}
    return Run(
        method=method, dataset=dataset, seed=0, status="ok", metrics=metrics, data_checksum="x"
    )


def test_statuses_against_published_scores():
    results = Results(
        [
            make_run("melmoe", "handwritten-2v", 0.9518),
            make_run("melmoe:preset=paper", "handwritten-2v", 0.95),
            make_run("melmoe", "3sources", 0.8901),  # Within two sd of 0.0124.
            make_run("melmoe", "cora", 0.70),
            make_run("melmoe", "bbc2012", 0.9585),
        ]
    )
    statuses = {
        row["dataset"]: (row["default_verdict"], row["paper_verdict"])
        for row in build_published_rows(PAPERS["melmoe"], results)
        if (row["method"], row["metric"], row["origin"]) == ("melmoe", "acc", "Table 1")
    }
    assert statuses["handwritten-2v"] == ("matches", "below")
    assert [statuses[name][0] for name in ("3sources", "cora", "bbc2012")] == [
        "matches",
        "above",
        "stand-in data",
    ]
    header = build_published_tables(PAPERS["melmoe"], results)[0].header
    assert [title for title in header if "Reproduction" in title] == ["Reproduction (preset=paper)"]


def test_impossible_published_pairs_are_flagged():
    flagged = {
        (f.method, f.dataset, f.metric)
        for p in PAPERS.values()
        for f in p.find_inconsistent_scores()
    }
    assert {("melmoe", "handwritten-2v", "nmi"), ("cumrl", "noisy-mnist", "ari")} <= flagged
    assert not {("sgf", "handwritten-2v", "nmi"), ("mscib", "mnist-usps", "nmi")} & flagged


def test_fanos_bound_holds_and_is_tight():
    classes, rng = np.repeat(np.arange(4), 300), np.random.default_rng(0)
    for _ in range(20):
        predictions = np.where(rng.random(1200) < rng.random(), rng.integers(4, size=1200), classes)
        scores = compute_scores(classes, predictions)
        assert (
            scores["nmi"] - 0.02 < compute_min_nmi(scores["acc"], [300] * 4, "nmi") <= scores["nmi"]
        )


@pytest.mark.real_data
@pytest.mark.parametrize("paper", PAPERS.values(), ids=PAPERS)
def test_a_papers_file_agrees_with_the_catalogue(paper):
    for name, expected in paper.datasets.items():
        info = mvbench.info(name)
        assert bool(info["stand_in"]) == expected.stand_in, name
        assert sorted(expected.class_sizes) in ([], sorted(info["class_sizes"].values()))
