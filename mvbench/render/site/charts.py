"""Coordinates for the Pareto chart and the critical difference diagram. Templates draw them."""

from collections.abc import Mapping
from itertools import pairwise
from math import ceil, floor, log10
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from mvbench.data.matrix import Array
from mvbench.leaderboard.ranking_table import RankingTable
from mvbench.registry.fidelity import get_display_name
from mvbench.registry.methods import get_family
from mvbench.render.site import labels
from mvbench.results.ranking import Ranking

WIDTHS = {"wide": 960, "medium": 600, "narrow": 360}
_MIN_TWO_SIDED_WIDTH = 700
_MOBILE_BREAKPOINT = 500


def find_pareto_front(points: Mapping[str, labels.Point]) -> list[str]:
    """Return the names of the non-dominated (seconds, score) `points`, fastest first."""
    front: list[str] = []
    for name in sorted(points, key=lambda name: (points[name][0], -points[name][1])):
        if not front or points[name][1] > points[front[-1]][1] or points[name] == points[front[-1]]:
            front.append(name)
    return front


def get_time_score_points(table: RankingTable, metric: str) -> dict[str, labels.Point]:
    seconds = table.timing.seconds
    rows = table.rankings[metric].standings
    return {r.method: (seconds[r.method], 100 * r.score) for r in rows if r.method in seconds}


def build_pareto_chart(points: Mapping[str, labels.Point], width: int) -> dict[str, Any]:
    is_narrow = width < _MOBILE_BREAKPOINT
    legend, legend_height = _build_legend(sorted(set(map(get_family, points))), width)
    left, top = 36, legend_height + 30
    size = width - left - 6, max(260, min(len(points) * (21 if is_narrow else 17), 1600))
    times, scores = np.array(list(points.values())).T
    x_range = _pad_range(np.log10(times), 0.25 if is_narrow else 0.1, min_pad=0.3)
    y_range = _pad_range(scores, 0.09, min_pad=1)

    def scale_x(time: float) -> float:
        return float(np.interp(log10(time), x_range, (0, size[0])))

    def scale_y(score: float) -> float:
        return float(np.interp(score, y_range, (size[1], 0)))

    xy = {name: (scale_x(time), scale_y(score)) for name, (time, score) in points.items()}
    front = find_pareto_front(points)
    steps = [xy[front[0]]]
    for (_, y), (x, next_y) in pairwise(xy[name] for name in front):
        steps += [(x, y), (x, next_y)]
    steps.append((size[0], steps[-1][1]))
    texts = [
        labels.truncate_name(get_display_name(name), 18 if is_narrow else 32) for name in points
    ]
    positions = labels.position_labels(texts, list(xy.values()), steps, size)
    markers = [
        {"xy": xy[n], "text": text, "label": label, "family": get_family(n), "on_front": n in front}
        for n, text, label in zip(points, texts, positions, strict=True)
    ]
    y_ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(*y_range)
    return {
        "width": width,
        "height": top + size[1] + 46,
        "origin": (left, top),
        "size": size,
        "legend": legend,
        "markers": markers,
        "steps": steps,
        "x_ticks": [(scale_x(t), t) for t in _compute_time_ticks(*x_range)],
        "y_ticks": [(scale_y(t), t) for t in y_ticks if y_range[0] <= t <= min(y_range[1], 100)],
    }


def build_difference_chart(ranking: Ranking, width: int) -> dict[str, Any]:
    """Return Demšar's critical difference diagram, with one bar for each of `ranking.groups`.

    If `width` is small, all labels are on the left.
    """
    is_narrow, n_methods = width < _MIN_TWO_SIDED_WIDTH, len(ranking.standings)
    ranks = [row.mean_rank for row in ranking.standings]
    max_length = 18 if width < _MOBILE_BREAKPOINT else 28
    texts = [
        labels.truncate_name(get_display_name(row.method), max_length) for row in ranking.standings
    ]
    margin = max(map(labels.measure_text, texts)) + 52
    start, end = margin, width - (12 if is_narrow else margin)
    unit = (end - start) / (n_methods - 1)
    xs = [start + unit * (rank - 1) for rank in ranks]
    bars = ranking.groups
    axis, n_left = 28, n_methods if is_narrow else ceil(n_methods / 2)
    first_row = axis + 30 + 7 * len(bars)
    rows = [
        {
            "x": xs[m],
            "y": first_row + (labels.LINE_HEIGHT + 5) * (m if m < n_left else n_methods - 1 - m),
            "is_left": m < n_left,
            "text": texts[m],
            "rank": ranks[m],
            "family": get_family(ranking.standings[m].method),
        }
        for m in range(n_methods)
    ]
    step = next((step for step in (1, 2, 5, 10, 20, 50) if step * unit >= 28), 100)
    ticks = [1, *(rank for rank in range(step, n_methods + 1, step) if (rank - 1) * unit >= 20)]
    return {
        "width": width,
        "height": first_row + (labels.LINE_HEIGHT + 5) * n_left,
        "start": start,
        "end": end,
        "axis": axis,
        "ticks": [(start + unit * (rank - 1), rank) for rank in ticks],
        "bars": [(xs[a], xs[b], axis + 14 + 7 * row) for row, (a, b) in enumerate(bars)],
        "rows": rows,
    }


def _pad_range(values: Array, fraction: float, min_pad: float) -> labels.Point:
    pad = max(fraction * float(np.ptp(values)), min_pad)
    return float(values.min()) - pad, float(values.max()) + pad


def _compute_time_ticks(low: float, high: float) -> list[float]:
    """Return round tick values, in seconds, from 10**`low` to 10**`high`."""
    factors = (1, 2, 5) if high - low < 2 else (1, 3) if high - low < 3.5 else (1,)
    powers = range(floor(low), min(ceil(high), 12))
    return [t for p in powers for f in factors if low <= log10(t := f * 10.0**p) <= high]


def _build_legend(families: list[str], width: int) -> tuple[list[tuple[float, float, str]], float]:
    items, x, y = [], 8.0, 12.0
    for family in families:
        if x + labels.measure_text(family) + 14 > width:
            x, y = 8.0, y + 20
        items.append((x, y, family))
        x += labels.measure_text(family) + 28
    return items, y + 8
