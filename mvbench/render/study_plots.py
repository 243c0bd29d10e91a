"""The plot of a study: a line for one setting, a heatmap for two, and otherwise a dot plot."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mvbench.protocol.studies import StudyPlan
from mvbench.registry.fidelity import get_display_name
from mvbench.render.figure import MARKERS, create_figure
from mvbench.render.plots import compute_error_bars, draw_heatmap
from mvbench.results.paired import get_variant_groups
from mvbench.results.table import METRIC_TITLES, Results


def plot_study(path: Path, results: Results, plan: StudyPlan, metrics: Sequence[str]) -> None:
    variants = get_variant_groups(plan, results)
    default, groups = results.groups[plan.default.key], list(variants.values())
    dimensions = {len(variant.point) for variant in plan.variants}
    keys = list(plan.study.vary) or ["Number of views"]
    metric_title = METRIC_TITLES[metrics[0]]
    is_grid = dimensions in ({1}, {2})
    with create_figure(path, 6, 3.8 if is_grid else 1.6 + 0.35 * len(groups)) as figure:
        axes = figure.add_subplot(title=f"{get_display_name(default.method)} on {default.dataset}")
        if dimensions == {2}:
            points = zip(*(variant.point for variant in plan.variants), strict=True)
            rows, columns = (list(dict.fromkeys(values)) for values in points)
            means = compute_error_bars(groups, metrics[0])[0].reshape(len(rows), len(columns))
            draw_heatmap(axes, means, rows, columns, "{:.1f}")
            title = f"{axes.get_title()}: mean {metric_title} × 100"
            axes.set(ylabel=keys[0], xlabel=keys[1], title=title)
            return
        score_title = "Score × 100, mean ± sd"
        for metric_index, (metric, marker) in enumerate(zip(metrics, MARKERS, strict=False)):
            means, sds = compute_error_bars(groups, metric)
            style: dict[str, Any] = {"marker": marker, "capsize": 2, "label": METRIC_TITLES[metric]}
            if is_grid:
                axes.errorbar(range(len(groups)), means, sds, **style)
            else:
                positions = [index + 0.15 * (metric_index - 1) for index in range(len(groups))]
                axes.errorbar(means, positions, xerr=sds, linestyle="", **style)
        default_score = compute_error_bars([default], metrics[0])[0][0]
        draw_line = axes.axhline if is_grid else axes.axvline
        draw_line(default_score, color="grey", linestyle=":", label=f"Default's {metric_title}")
        if is_grid:
            axes.set_xticks(range(len(groups)), [variant.point[0] for variant in plan.variants])
            axes.set(xlabel=keys[0], ylabel=score_title)
        else:
            axes.set_yticks(range(len(groups)), list(variants))
            axes.set(xlabel=score_title, ylim=(len(groups) - 0.5, -0.5))
        figure.legend(loc="outside lower center", ncols=4)
