"""Nearest-neighbour search: exact for few rows, and approximate in near-linear time for many."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from mvbench.data.matrix import Array, Matrix, row_blocks
from mvbench.toolkit.devices import resolve_device
from mvbench.toolkit.kmeans import run_lloyd
from mvbench.toolkit.pca import fit_pca

MAX_EXACT_ROWS = 10_000
"""With more rows than this, a search on the CPU is approximate."""

_CELL_SIZE = 200
_N_CANDIDATES = 4096
_SKETCH_WIDTH = 48
_RANK_WEIGHTS = np.array([1, 1 / 2, 1 / 3, 1 / 4, 1 / 5, 1 / 6])


class Neighbours(NamedTuple):
    """The result of `find_nearest_neighbours`.

    Attributes
    ----------
    indices : ndarray of shape (n_samples, k)
        The row indices of each sample's neighbours, nearest first.
    squared_distances : ndarray of shape (n_samples, k)
        The squared Euclidean distances to those neighbours.
    """

    indices: Array
    squared_distances: Array


def compute_squared_norms(points: Matrix) -> Array:
    """Return the squared Euclidean norm of each row of the dense or sparse `points`."""
    if sparse.issparse(points):
        return np.asarray(points.multiply(points).sum(axis=1))
    return np.asarray(np.einsum("ij,ij->i", points, points))


def find_nearest_neighbours(
    points: Matrix, k: int, *, reference: Matrix | None = None, device: str = "cpu"
) -> Neighbours:
    """Return the `k` nearest neighbours of each row of `points`.

    The result is deterministic. The distances are exact even if the search is approximate.

    Parameters
    ----------
    points : matrix of shape (n_samples, width)
        The dense or sparse query rows.
    k : int
        The number of neighbours. Fewer are returned if there are not enough rows.
    reference : matrix of shape (n_reference, width) or None
        The rows to search. If None, the other rows of `points` are searched.
    device : str
        The device on which to search for neighbours.

    Returns
    -------
    Neighbours
        The row indices and squared distances, nearest first.

    Examples
    --------
    >>> points = np.array([[0.0, 0], [0, 1], [9, 0], [9, 1]], dtype=np.float32)
    >>> find_nearest_neighbours(points, 1).indices.ravel().tolist()
    [1, 0, 3, 2]
    """
    pool = points if reference is None else reference
    n_nearest = min(k + (reference is None), pool.shape[0])
    half_sq_norms = compute_squared_norms(pool) / 2
    if (device := resolve_device(device)) != "cpu":
        from mvbench.toolkit.neighbours_gpu import search_on_device

        indices, partial_dists = search_on_device(points, pool, half_sq_norms, n_nearest, device)
    elif min(points.shape[0], pool.shape[0]) <= MAX_EXACT_ROWS or 4 * n_nearest > _N_CANDIDATES:
        indices, partial_dists = _search_brute_force(points, pool, half_sq_norms, n_nearest)
    else:
        indices, partial_dists = _search_nearby_cells(points, pool, half_sq_norms, n_nearest)
    if reference is None:
        # A point with many duplicates may be missing from its own list; drop the last entry then.
        is_other = indices != np.arange(len(indices))[:, None]
        is_other[is_other.all(axis=1), -1] = False
        shape = len(indices), n_nearest - 1
        indices = indices[is_other].reshape(shape)
        partial_dists = partial_dists[is_other].reshape(shape)
    sq_distances = 2 * partial_dists + compute_squared_norms(points)[:, None]
    return Neighbours(indices, np.maximum(sq_distances, 0))


def _search_brute_force(
    points: Matrix, pool: Matrix, half_sq_norms: Array, k: int
) -> tuple[Array, Array]:
    """Return, for each point x, the `k` rows y of `pool` with the smallest partial distances.

    The partial distance |y|²/2 - x·y, which is also returned, has the same order as the distance.
    """
    transposed = pool.T.tocsr() if sparse.issparse(pool) else pool.T
    indices = np.empty((points.shape[0], k), dtype=np.int32)
    partial_dists = np.empty(indices.shape, dtype=half_sq_norms.dtype)
    for rows in row_blocks(points.shape[0], min(pool.shape[0], 2**14)):
        block = safe_sparse_dot(points[rows], transposed, dense_output=True)
        block = block.astype(partial_dists.dtype, copy=False)
        np.subtract(half_sq_norms, block, out=block)
        indices[rows], partial_dists[rows] = _select_smallest(block, k)
    return indices, partial_dists


def _select_smallest(block: Array, k: int) -> tuple[Array, Array]:
    """Return the column indices and values of the `k` smallest entries in each row, ascending."""
    n_rows, width = block.shape
    rows = np.arange(n_rows)[:, None]
    group_size = int(np.sqrt(width / k) / 1.5)
    if k == 1:
        columns = block.argmin(axis=1)[:, None]
    elif group_size < 4:
        columns = np.argpartition(block, k - 1, axis=1)[:, :k]
    else:
        # The entries are in the `k` column groups with the smallest minima, and computing minima
        # is several times faster than partitioning.
        stride = width // group_size
        minima = block[:, : group_size * stride].reshape(n_rows, group_size, stride).min(axis=1)
        groups = np.argpartition(minima, k - 1, axis=1)[:, :k]
        members = (groups[:, None] + stride * np.arange(group_size)[:, None]).reshape(n_rows, -1)
        columns = np.hstack([members, np.tile(np.arange(group_size * stride, width), (n_rows, 1))])
        values = block.take(columns + width * rows)
        columns = columns[rows, np.argpartition(values, k - 1, axis=1)[:, :k]]
    columns = columns[rows, np.argsort(block[rows, columns], axis=1, kind="stable")]
    return columns, block[rows, columns]


def _search_nearby_cells(
    points: Matrix, pool: Matrix, half_sq_norms: Array, k: int
) -> tuple[Array, Array]:
    """Approximate `_search_brute_force` with an inverted file index of k-means cells.

    All points of a cell search the same cells: those that are nearest to most of them.
    """
    rng = np.random.default_rng(0)
    n_cells = pool.shape[0] // _CELL_SIZE
    sample = pool[rng.choice(pool.shape[0], 25 * n_cells, replace=False)]
    sketch = fit_pca(sample[:MAX_EXACT_ROWS], _SKETCH_WIDTH, rng)
    # A few Lloyd iterations from random rows give cells of similar size.
    centres = run_lloyd(sketch(sample), sketch(sample[:n_cells]), 5).centres
    nearest_cells = _find_nearest_centres(sketch(points), centres, len(_RANK_WEIGHTS))
    pool_cells = (
        nearest_cells if points is pool else _find_nearest_centres(sketch(pool), centres, 1)
    )
    cell_rows = _group_by_cell(pool_cells[:, 0], n_cells)
    sizes = np.array([len(rows) for rows in cell_rows])

    indices = np.empty((points.shape[0], k), dtype=np.int32)
    partial_dists = np.empty(indices.shape, dtype=half_sq_norms.dtype)
    for cell, rows in enumerate(_group_by_cell(nearest_cells[:, 0], n_cells)):
        if not len(rows):
            continue
        votes = np.bincount(nearest_cells[rows].ravel(), np.tile(_RANK_WEIGHTS, len(rows)), n_cells)
        order = np.lexsort((compute_squared_norms(centres - centres[cell]), -votes))
        n_probes = np.searchsorted(np.cumsum(sizes[order]), _N_CANDIDATES) + 1
        candidates = np.concatenate([cell_rows[other] for other in order[:n_probes]])
        # Without this limit, a cell with many duplicates would cost quadratic time.
        candidates = candidates[: 2 * _N_CANDIDATES]
        nearest, partial_dists[rows] = _search_brute_force(
            points[rows], pool[candidates], half_sq_norms[candidates], k
        )
        indices[rows] = candidates[nearest]
    return indices, partial_dists


def _find_nearest_centres(points: Array, centres: Array, k: int) -> Array:
    return _search_brute_force(points, centres, compute_squared_norms(centres) / 2, k)[0]


def _group_by_cell(cells: Array, n_cells: int) -> list[Array]:
    order = np.argsort(cells, kind="stable")
    return np.split(order, np.searchsorted(cells[order], np.arange(1, n_cells)))
