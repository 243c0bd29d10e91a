"""Figures with the width of one text column. They have no title, since the paper adds a caption."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mvbench.data.matrix import Array, Matrix
from mvbench.protocol.studies import StudyPlan
from mvbench.render.figure import COLOURS, MARKERS, create_figure
from mvbench.render.paper.names import MethodNames
from mvbench.render.plots import RATE_TITLES, compute_error_bars, draw_heatmap, draw_tsne
from mvbench.results.paired import get_variant_groups
from mvbench.results.table import METRIC_TITLES, Results, RunGroup
from mvbench.store.record import Run

COLUMN_INCHES = 3.3
_MAX_TSNE_POINTS = 800
# Publishers reject the Type 3 fonts that matplotlib embeds by default.
_STYLE = {"font.size": 7.5, "pdf.fonttype": 42, "lines.linewidth": 1.1, "lines.markersize": 3.5}


@contextmanager
def _create_column_figure(path: Path, height: float, n_legend_entries: int = 0) -> Iterator[Figure]:
    legend_height = 0.15 * -(-n_legend_entries // 2)
    with create_figure(path, COLUMN_INCHES, height + legend_height, _STYLE) as figure:
        yield figure
        if n_legend_entries:
            figure.legend(loc="outside lower center", ncols=3 if n_legend_entries == 3 else 2)


def plot_tsne_panels(path: Path, embeddings: Mapping[str, Matrix], classes: Array) -> None:
    """Save a t-SNE plot of the same samples for each of `embeddings`, with its name below."""
    n_columns = 2 if len(embeddings) == 4 else min(len(embeddings), 3)
    n_rows, panel_size = -(-len(embeddings) // n_columns), COLUMN_INCHES / n_columns
    with _create_column_figure(path, (panel_size + 0.15) * n_rows) as figure:
        for index, (name, embedding) in enumerate(embeddings.items(), start=1):
            axes = figure.add_subplot(n_rows, n_columns, index)
            draw_tsne(axes, embedding, classes, _MAX_TSNE_POINTS, panel_size * 0.6)
            axes.text(0.5, -0.02, name, ha="center", va="top", transform=axes.transAxes)


def plot_convergence(path: Path, run: Run, metrics: Sequence[str]) -> None:
    """Plot the loss of `run` and, on the right axis, the k-means scores of each snapshot."""
    metrics = metrics if run.curve else []
    with _create_column_figure(path, 2, 1 + len(metrics) if metrics else 0) as figure:
        axes = figure.add_subplot(xlabel="Step", ylabel="Loss")
        steps = [entry.get("step", index) for index, entry in enumerate(run.history)]
        axes.plot(steps, [e.get("loss", np.nan) for e in run.history], color="black", label="Loss")
        if metrics:
            score_axes = axes.twinx()
            score_axes.set_ylabel("Score × 100")
            score_axes.spines["right"].set_visible(True)
            for metric, marker in zip(metrics, cycle(MARKERS)):
                scores = [100 * point.get(metric, np.nan) for point in run.curve]
                curve_steps = [point["step"] for point in run.curve]
                score_axes.plot(curve_steps, scores, marker=marker, label=METRIC_TITLES[metric])


def plot_curves(
    path: Path,
    by_method: Mapping[str, Mapping[float, RunGroup]],
    setting: str,
    metric: str,
    names: MethodNames,
) -> None:
    """Plot each method's `metric` against the rate `setting`, with the sd as error bars."""
    with _create_column_figure(path, 2.1, len(by_method)) as figure:
        axes = figure.add_subplot(xlabel=RATE_TITLES[setting])
        axes.set_ylabel(f"{METRIC_TITLES[metric]} × 100")
        methods = [method for section in names.group_methods(by_method) for method in section]
        for method, colour, marker in zip(methods, cycle(COLOURS), cycle(MARKERS)):
            rates, groups = zip(*sorted(by_method[method].items()), strict=True)
            style: dict[str, Any] = {"color": colour, "marker": marker, "capsize": 1.5}
            label = names.build_entry(method, groups).text
            axes.errorbar(rates, *compute_error_bars(groups, metric), label=label, **style)


def plot_sensitivity(path: Path, results: Results, plan: StudyPlan, metric: str) -> None:
    """Plot `metric` as a line if `plan` varies one setting, or as a heatmap if it varies two."""
    means, sds = compute_error_bars(list(get_variant_groups(plan, results).values()), metric)
    keys, title = list(plan.study.vary) or ["Number of views"], f"{METRIC_TITLES[metric]} × 100"
    points = zip(*(variant.point for variant in plan.variants), strict=True)
    values = [list(dict.fromkeys(axis)) for axis in points]
    with _create_column_figure(path, 2.2) as figure:
        axes = figure.add_subplot()
        if len(values) == 2:
            draw_heatmap(axes, means.reshape(len(values[0]), -1), values[0], values[1], "{:.1f}")
            figure.colorbar(axes.images[0], label=title)
            axes.set(ylabel=keys[0], xlabel=keys[1])
        else:
            axes.errorbar(range(len(means)), means, sds, marker="o", capsize=1.5)
            axes.set_xticks(range(len(means)), values[0])
            axes.set(xlabel=keys[0], ylabel=title)
