"""Positioning of text labels beside points, without overlapping points, lines or other labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, dist

import numpy as np
from rich.cells import cell_len

from mvbench.data.matrix import Array
from mvbench.render.text import sanitise_line

type Point = tuple[float, float]

FONT_SIZE = 12
LINE_HEIGHT = 15
_GRID_STEP = 3
_POINT_RADIUS = 6
_ADJACENT_DISTANCE = 12
_MAX_CANDIDATES = 400


@dataclass(frozen=True)
class Label:
    """A label's position: `x` is its left edge and `y` its vertical centre.

    `leader` is the end of the line from the point to the label, or None if no line is needed.
    """

    x: float
    y: float
    leader: Point | None


def truncate_name(name: str, length: int) -> str:
    """Shorten `name` to `length` by removing its middle, since variants differ at the end."""
    name = sanitise_line(name)
    return name if len(name) <= length else f"{name[: length // 2]}…{name[1 - length // 2 :]}"


def measure_text(text: str) -> float:
    """Return the width of `text` in pixels. Labels are monospaced, so any font has this width."""
    return 0.61 * FONT_SIZE * cell_len(text)


def position_labels(
    texts: Sequence[str], points: Sequence[Point], line: Sequence[Point], size: Point
) -> list[Label | None]:
    """Return the nearest free position for each of `texts` to its point, or None if none is free.

    Labels stay within (width, height) `size`, and avoid `points` and the polyline `line`.
    """
    occupied = np.zeros((int(size[1] // _GRID_STEP), int(size[0] // _GRID_STEP)), dtype=bool)
    for point in np.array(points):
        left, top = np.maximum((point - _POINT_RADIUS) // _GRID_STEP, 0).astype(int)
        right, bottom = np.ceil((point + _POINT_RADIUS) / _GRID_STEP).astype(int)
        occupied[top:bottom, left:right] = True
    for start, end in pairwise(line):
        occupied[_rasterise_line(start, end, occupied)] = True
    text_mask = np.zeros_like(occupied)
    densities = [sum(1 / (10 + dist(point, other)) for other in points) for point in points]
    labels: list[Label | None] = [None] * len(texts)
    for i in sorted(range(len(texts)), key=lambda i: -densities[i]):
        labels[i] = _position_label(measure_text(texts[i]), points[i], points, occupied, text_mask)
    return labels


def _position_label(
    width: float, point: Point, points: Sequence[Point], occupied: Array, text_mask: Array
) -> Label | None:
    n_rows, n_cols = LINE_HEIGHT // _GRID_STEP, ceil(width / _GRID_STEP) + 2
    sums = np.pad(occupied.cumsum(axis=0, dtype=np.int32).cumsum(axis=1), ((1, 0), (1, 0)))
    row_sums = sums[n_rows:] - sums[:-n_rows]
    overlaps = row_sums[:, n_cols:] - row_sums[:, :-n_cols]
    left, top = np.arange(overlaps.shape[1]) * _GRID_STEP, np.arange(overlaps.shape[0]) * _GRID_STEP
    near_x = np.clip(point[0], left, left + n_cols * _GRID_STEP)
    near_y = np.clip(point[1], top, top + LINE_HEIGHT)
    distances = np.hypot(near_x - point[0], (near_y - point[1])[:, None])
    # At equal distance, prefer a label at the point's height, then one horizontally centred on it.
    cost = distances + 0.3 * np.abs(top + LINE_HEIGHT / 2 - point[1])[:, None]
    cost += 0.02 * np.abs(left + width / 2 - point[0])
    free_indices = np.flatnonzero(overlaps == 0)
    if not free_indices.size:
        return None
    order = np.argpartition(cost.flat[free_indices], min(_MAX_CANDIDATES, free_indices.size - 1))
    nearest = free_indices[order[:_MAX_CANDIDATES]]
    nearest = nearest[np.argsort(cost.flat[nearest])]
    candidates = [divmod(int(index), overlaps.shape[1]) for index in nearest]
    unobstructed = (
        (r, c)
        for r, c in candidates
        if not text_mask[_rasterise_line(point, (near_x[c], near_y[r]), occupied)].any()
    )
    row, column = next(unobstructed, candidates[0])
    end = float(near_x[column]), float(near_y[row])
    occupied[row : row + n_rows, column : column + n_cols] = True
    text_mask[row : row + n_rows, column : column + n_cols] = True
    occupied[_rasterise_line(point, end, occupied)] = True
    box = (left[column], top[row]), (left[column] + n_cols * _GRID_STEP, top[row] + LINE_HEIGHT)
    is_adjacent = np.linalg.norm(np.clip(points, *box) - points, axis=1) < 1.5 * _ADJACENT_DISTANCE
    is_unambiguous = distances[row, column] < _ADJACENT_DISTANCE and is_adjacent.sum() == 1
    leader = None if is_unambiguous else end
    return Label(left[column] + _GRID_STEP, top[row] + LINE_HEIGHT / 2, leader)


def _rasterise_line(start: Point, end: Point, mask: Array) -> tuple[Array, Array]:
    points = np.linspace(start, end, 2 + int(dist(start, end) / _GRID_STEP))
    x, y = (points // _GRID_STEP).astype(int).T
    return y.clip(0, mask.shape[0] - 1), x.clip(0, mask.shape[1] - 1)
