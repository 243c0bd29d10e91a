"""Plots of runs. `mvbench.api.figure_writer` selects which of them to draw."""

from collections.abc import Mapping, Sequence
from itertools import cycle, groupby
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mvbench.data.matrix import Array, Matrix
from mvbench.diagnostics.strata import sample_stratified
from mvbench.registry.fidelity import get_display_name
from mvbench.render.figure import COLOURS, MARKERS, create_figure
from mvbench.render.scores import label_method
from mvbench.render.tsne import compute_tsne
from mvbench.results.curves import build_rate_curves
from mvbench.results.table import METRIC_TITLES, Results, RunGroup, select_metrics
from mvbench.store.record import Run

RATE_TITLES = {
    "missing": "Share of samples lacking a view",
    "noisy_rows": "Share of noisy rows",
    "unaligned": "Share of wrongly paired rows",
}
_MAX_TSNE_POINTS = 1500
_MIN_POINTS_PER_CLASS = 10
_MAX_LEGEND_ENTRIES = 20


def project_sample(
    embedding: Matrix, class_ids: Array, n_points: int = _MAX_TSNE_POINTS
) -> tuple[Array, Array]:
    """Return the indices of about `n_points` rows of `embedding`, and their t-SNE coordinates.

    The sample is deterministic, and stratified by `class_ids` so that it includes every class.
    """
    min_per_class = min(_MIN_POINTS_PER_CLASS, n_points // (class_ids.max() + 1))
    rows = sample_stratified(class_ids, n_points, min_per_class, np.random.default_rng(0))
    return rows, compute_tsne(embedding[rows])


def plot_embedding(
    path: Path,
    panels: Mapping[str, Matrix],
    classes: Array,
    n_columns: int = 4,
    legend_title: str = "Class",
) -> None:
    """Save a t-SNE plot of each embedding in `panels` to `path`, coloured by `classes`."""
    names = np.unique(classes)
    n_columns = min(n_columns, len(panels))
    n_rows, panel_size = -(-len(panels) // n_columns), 4.5 if len(panels) == 1 else 2.6
    with create_figure(path, panel_size * n_columns + 1, panel_size * n_rows) as figure:
        for index, (title, embedding) in enumerate(panels.items(), start=1):
            axes = figure.add_subplot(n_rows, n_columns, index)
            draw_tsne(axes, embedding, classes, _MAX_TSNE_POINTS // min(len(panels), 3), panel_size)
            axes.set_title(title)
        if len(names) <= _MAX_LEGEND_ENTRIES:
            handles = [Line2D([], [], marker="o", ls="", color=c) for c in make_palette(len(names))]
            labels = [str(name) for name in names]
            figure.legend(handles, labels, title=legend_title, loc="outside right center")


def draw_tsne(
    axes: Axes, embedding: Matrix, classes: Array, n_points: int, panel_size: float
) -> None:
    """Draw a t-SNE plot on `axes`. The marker area is proportional to `panel_size`, in inches."""
    names, class_ids = np.unique(classes, return_inverse=True)
    rows, coordinates = project_sample(embedding, class_ids, n_points)
    colours = to_rgba_array(make_palette(len(names)))[class_ids[rows]]
    size = panel_size * np.clip(2500 / len(rows), 1, 6)
    axes.scatter(coordinates[:, 0], coordinates[:, 1], c=colours, s=size, linewidths=0)
    axes.set_axis_off()


def make_palette(n_colours: int) -> Sequence[str]:
    if n_colours <= len(COLOURS):
        return COLOURS[:n_colours]
    colours = colormaps["turbo"](np.random.default_rng(0).permutation(n_colours) / n_colours)
    return list(map(to_hex, colours))


def plot_training(path: Path, run: Run) -> None:
    """Plot the loss terms of `run` by step, and below them the k-means scores of each snapshot."""
    items = (item for entry in run.history for item in entry.items())
    terms = dict.fromkeys(key for key, value in items if isinstance(value, int | float))
    with create_figure(path, 6.4, 5 if run.curve else 3.2) as figure:
        panels = figure.subplots(2 if run.curve else 1, sharex=True, squeeze=False)[:, 0]
        steps = [entry.get("step", index) for index, entry in enumerate(run.history)]
        for term in (term for term in terms if term != "step"):
            values = [entry.get(term, np.nan) for entry in run.history]
            panels[0].plot(steps, values, label=term, color="black" if term == "loss" else None)
        index = 0
        for stage, entries in groupby(run.history, key=lambda entry: entry.get("stage")):
            if index:
                panels[0].axvline(steps[index - 1], color="grey", linestyle=":")
                text_style = {"xycoords": ("data", "axes fraction"), "va": "top", "color": "grey"}
                panels[0].annotate(f" {stage}", (steps[index - 1], 1), **text_style)
            index += len(list(entries))
        title = f"{get_display_name(run.method)} on {run.dataset}, seed {run.seed}"
        panels[0].set(ylabel="Loss", title=title)
        if run.curve:
            for metric, marker in zip(select_metrics(Results([run])), MARKERS, strict=False):
                scores = [100 * point[metric] for point in run.curve]
                curve_steps = [point["step"] for point in run.curve]
                panels[1].plot(curve_steps, scores, marker=marker, label=METRIC_TITLES[metric])
            panels[1].set_ylabel("Score × 100, taken afterwards")
        panels[-1].set_xlabel("Step")
        for axes in panels:
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def plot_expert_usage(path: Path, title: str, usage: Mapping[str, Any]) -> None:
    percentages = 100 * np.array(usage["shares"]).T
    n_experts, n_views = percentages.shape
    with create_figure(path, 3 + 0.9 * n_views, 1.2 + 0.35 * n_experts) as figure:
        figure.suptitle(f"{title}\n% of each view's samples sent to each expert")
        draw_heatmap(figure.add_subplot(), percentages, usage["experts"], usage["views"], "{:.0f}")


def draw_heatmap(
    axes: Axes, values: Array, rows: Sequence[str], columns: Sequence[str], value_format: str
) -> None:
    intensities = np.asarray(axes.imshow(values, aspect="auto").norm(np.ma.masked_invalid(values)))
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(rows)), rows)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(values):
        text = "–" if np.isnan(value) else value_format.format(value)
        colour = "white" if intensities[row, column] < 0.6 else "black"
        axes.text(column, row, text, ha="center", va="center", color=colour)


def plot_rate_curves(path: Path, results: Results, setting: str, metric: str = "") -> None:
    """Plot each method's `metric` against the rate `setting`, with one panel per dataset."""
    curves, metric = build_rate_curves(results, setting), metric or select_metrics(results)[0]
    n_columns = min(len(curves), 3)
    n_rows, legend_entries = -(-len(curves) // n_columns), {}
    styles = dict(zip(results.methods, zip(cycle(COLOURS), cycle(MARKERS)), strict=False))
    with create_figure(path, 4 * n_columns + 1.8, 3.4 * n_rows) as figure:
        for index, (dataset, by_method) in enumerate(curves.items(), start=1):
            axes = figure.add_subplot(n_rows, n_columns, index, title=dataset)
            for method, groups in by_method.items():
                rates = sorted(groups)
                means, sds = compute_error_bars([groups[rate] for rate in rates], metric)
                colour, marker = styles[method]
                line = axes.errorbar(rates, means, sds, color=colour, marker=marker, capsize=2)
                legend_entries[method] = line, label_method(groups[rates[-1]], method)
            axes.set_xlabel(RATE_TITLES[setting])
            axes.set_ylabel(f"{METRIC_TITLES[metric]} × 100, mean ± sd")
        is_imputed = any("mean-imputed" in run.marks for run in results.runs)
        handles, labels = zip(*legend_entries.values(), strict=True)
        title = "‡ mean-imputed" if is_imputed else None
        figure.legend(handles, labels, title=title, loc="outside right center")


def compute_error_bars(groups: Sequence[RunGroup], metric: str) -> tuple[Array, Array]:
    """Return the mean and the standard deviation of `metric` for each of `groups`, times 100.

    The mean of a group with a failed run is NaN, which Matplotlib does not draw.
    """
    means = np.array([group.get_mean(metric) for group in groups], dtype=float)
    return 100 * means, 100 * np.array([group.get_sd(metric) or 0 for group in groups])


def plot_cluster_count(path: Path, dataset: str, estimate: Mapping[str, Any]) -> None:
    """Plot each criterion of `estimate` against the number of clusters.

    The first panel has the criterion that selected the number.
    """
    scores_by_k, candidates = estimate["evidence"], estimate["candidates"]
    with create_figure(path, 6.4, 1.2 + 1.7 * len(scores_by_k)) as figure:
        panels = figure.subplots(len(scores_by_k), sharex=True, squeeze=False)[:, 0]
        for axes, (name, values) in zip(panels, scores_by_k.items(), strict=True):
            axes.plot(candidates, np.array(values, dtype=float), marker=".")
            axes.axvline(estimate["n_clusters"], color=COLOURS[1], linestyle="--")
            axes.set_ylabel(name)
        title = f"{dataset}: {estimate['n_clusters']} clusters, estimated without labels"
        panels[0].set_title(title)
        panels[-1].set_xlabel("Number of clusters")
        panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
