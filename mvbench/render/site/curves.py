"""Small charts, one per method, of score against the rate of missing, noisy or unaligned rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from mvbench.leaderboard.leaderboard import Leaderboard
from mvbench.registry.methods import get_family
from mvbench.render.commands import format_compare_commands
from mvbench.render.comparison import build_degradation_table
from mvbench.render.plots import RATE_TITLES
from mvbench.render.scores import build_flag_notes, build_single_seed_notes, label_method
from mvbench.render.table import Table
from mvbench.results.curves import build_rate_curves
from mvbench.results.paired import compute_paired_difference
from mvbench.results.table import METRIC_TITLES, RunGroup, merge_groups, select_metrics
from mvbench.store.names import RATE_SETTINGS, has_rate


@dataclass(frozen=True)
class Curve:
    """One method's curve.

    `points` are in percent of the chart's size, from its top left. A rate with a failed run has no
    point.
    """

    method: str
    family: str
    label: str
    points: list[tuple[float, float]]
    last_score: float | None
    change: float | None


@dataclass(frozen=True)
class CurvePanel:
    """All methods' curves on one dataset and one scale, by descending score at the highest rate."""

    title: str
    caption: str
    curves: list[Curve]
    degradation: Table | None
    notes: list[str]
    command: str


def build_curve_panels(leaderboard: Leaderboard, groups: Iterable[RunGroup]) -> list[CurvePanel]:
    """Return a panel for each dataset and rate setting for which a method has two or more rates."""
    results = merge_groups(
        group
        for group in groups
        if leaderboard.stored_names[group.dataset] == group.dataset
        and (has_rate(group.dataset) or all(f"{s}=" not in group.dataset for s in RATE_SETTINGS))
    )
    return [
        _build_panel(leaderboard, dataset, setting, {m: c for m, c in curves.items() if any(c)})
        for setting in RATE_SETTINGS
        for dataset, curves in build_rate_curves(results, setting).items()
        if any(len(curve) > 1 for curve in curves.values())
    ]


def _build_panel(
    leaderboard: Leaderboard,
    dataset: str,
    setting: str,
    by_method: Mapping[str, dict[float, RunGroup]],
) -> CurvePanel:
    groups = [group for by_rate in by_method.values() for group in by_rate.values()]
    metric = select_metrics(merge_groups(groups))[0]
    scores = [score for group in groups if (score := group.get_mean(metric)) is not None]
    low, high = np.floor(10 * min(scores, default=0)), np.ceil(10 * max(scores, default=1))
    max_rate = max(map(max, by_method.values()))

    def build_curve(method: str, by_rate: dict[float, RunGroup]) -> Curve:
        means = {rate: by_rate[rate].get_mean(metric) for rate in sorted(by_rate)}
        points = [
            (100 * rate / max_rate, 100 * (high - 10 * mean) / (high - low or 1))
            for rate, mean in means.items()
            if mean is not None
        ]
        last = by_rate[max(by_rate)]
        change = compute_paired_difference(last, by_rate[0], metric)[0] if 0 in by_rate else None
        label = label_method(last, method)
        return Curve(method, get_family(method), label, points, last.get_mean(metric), change)

    curves = [build_curve(method, by_rate) for method, by_rate in by_method.items()]
    curves.sort(key=lambda curve: -(curve.last_score or 0))
    results = merge_groups(group for curve in curves for group in by_method[curve.method].values())
    caption = (
        f"Across is the {RATE_TITLES[setting].lower()}, from 0 to {max_rate:g}. Up is "
        f"mean {METRIC_TITLES[metric]}, from {10 * low:.0f} to {10 * high:.0f}. Under each name "
        "are the score at its highest rate and the change from its clean score."
    )
    return CurvePanel(
        f"{dataset}: {RATE_TITLES[setting].lower()}",
        caption,
        curves,
        build_degradation_table(results, setting, metric),
        [*build_single_seed_notes(groups), *build_flag_notes(groups)],
        format_compare_commands(leaderboard, groups),
    )
