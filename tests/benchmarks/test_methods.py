"""Every method on inputs that nothing was tuned to, and its growth at ten times the rows."""

import mvbench

METHODS = [entry["name"] for entry in mvbench.list("methods") if entry["name"] != "singleb"]
SHAPES = {
    "200 rows": "samples=200",
    "2 views": "samples=2000:views=2",
    "12 views": "samples=2000:views=12",
    "2 clusters": "samples=2000:clusters=2",
    "100 clusters": "samples=2000:clusters=100",
    "50,000 words": "samples=2000:kind=counts:width=50000",
}


def fit_all_methods(benchmark, shapes):
    """Return each method's run on each of `shapes`, from one comparison that uses all cores."""
    datasets = [f"synthetic:seed=2027:{shape}" for shape in shapes.values()]
    options = {"seeds": 1, "timeout": 900, "progress": False}
    results = benchmark.pedantic(mvbench.compare, (METHODS, datasets), options)
    runs = {m: [results.groups[m, dataset].runs[0] for dataset in datasets] for m in METHODS}
    benchmark.extra_info["CPU s / MB / ACC on"] = " | ".join(shapes)
    for method, row in runs.items():
        benchmark.extra_info[method] = " | ".join(
            run.error
            or f"{run.cpu_seconds:.2f} / {run.peak_memory_mb:.0f} / {run.metrics['acc']:.3f}"
            for run in row
        )
    assert not results.failed_runs
    return runs


def test_shapes(benchmark):
    fit_all_methods(benchmark, SHAPES)


def test_growth(benchmark):
    runs = fit_all_methods(benchmark, {f"{n:,} rows": f"samples={n}" for n in (20_000, 200_000)})
    regressions = [
        method
        for method, (small, large) in runs.items()
        if large.status != "skipped"
        and not (
            large.cpu_seconds <= 15 * small.cpu_seconds
            and large.peak_memory_mb <= 12 * small.peak_memory_mb
            and large.metrics["acc"] >= small.metrics["acc"] - 0.01
        )
    ]
    assert regressions == []
