"""Sparse similarity graphs over samples."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from mvbench.data.matrix import Array, Matrix, row_blocks
from mvbench.toolkit.neighbours import compute_squared_norms, find_nearest_neighbours
from mvbench.toolkit.prepare import join


def build_sparse_graph(indices: Array, weights: Array, n_columns: int | None = None) -> Matrix:
    """Return the directed graph with edges from each row i to `indices[i]`.

    Parameters
    ----------
    indices : ndarray of shape (n_rows, n_neighbours)
        The target of each edge.
    weights : ndarray of shape (n_rows, n_neighbours)
        The weight of each edge.
    n_columns : int or None
        The number of columns, or `n_rows` if None.

    Returns
    -------
    csr_array of shape (n_rows, n_columns)
        The edge weights.
    """
    n_rows, n_neighbours = indices.shape
    n_columns = n_columns or n_rows
    index_type = sparse.get_index_dtype(maxval=max(indices.size, n_columns))
    indptr = np.arange(n_rows + 1, dtype=index_type) * n_neighbours
    columns = indices.astype(index_type).ravel()
    return sparse.csr_array((weights.flatten(), columns, indptr), shape=(n_rows, n_columns))


def symmetrise_graph(graph: Matrix) -> Matrix:
    """Return the mean of `graph` and its transpose."""
    return sparse.csr_array((graph + graph.T) * 0.5)


def find_neighbour_edges(
    points: Matrix, n_neighbours: int, *, device: str = "cpu"
) -> tuple[Array, Array, Array]:
    """Return each row's nearest neighbours, and a mask of those that should be edges.

    If the rows have norm 1, there is no edge between rows without a positive inner product, which
    are neighbours only because of a tie. A row of zeros has no edges either: it would be nearer to
    most documents than any other document is.

    Parameters
    ----------
    points : matrix of shape (n_samples, width)
        The rows to search.
    n_neighbours : int
        The number of neighbours of each row.
    device : str
        The device on which to search for neighbours.

    Returns
    -------
    indices, squared_distances, is_edge : ndarray of shape (n_samples, n_neighbours)
        The row index of each neighbour, its squared distance, and whether it is an edge.
    """
    squared_norms = compute_squared_norms(points)
    is_empty = squared_norms == 0
    is_unit_norm = np.allclose(squared_norms[~is_empty], 1, atol=1e-4)
    if is_unit_norm and is_empty.any():
        points = join([points, 2 * is_empty[:, None].astype(squared_norms.dtype)])
    indices, sq_distances = find_nearest_neighbours(points, n_neighbours, device=device)
    if is_unit_norm:
        return indices, sq_distances, (sq_distances < 2 - 1e-5) & ~is_empty[:, None]
    return indices, sq_distances, np.isfinite(sq_distances)


def build_neighbour_graph(points: Matrix, n_neighbours: int = 10, *, device: str = "cpu") -> Matrix:
    """Return the symmetric k-nearest-neighbour graph, with Gaussian weights and local bandwidths.

    Parameters
    ----------
    points : matrix of shape (n_samples, width)
        The rows to connect.
    n_neighbours : int
        The number of neighbours of each row. Their root mean square distance is its bandwidth.
    device : str
        The device on which to search for neighbours.

    Returns
    -------
    csr_array of shape (n_samples, n_samples)
        The edge weights.

    Examples
    --------
    >>> points = np.array([[0.0, 0], [0, 1], [9, 0], [9, 1]], dtype=np.float32)
    >>> build_neighbour_graph(points, 1).nonzero()[1].tolist()
    [1, 0, 3, 2]
    """
    indices, sq_distances, is_edge = find_neighbour_edges(points, n_neighbours, device=device)
    bandwidth = np.sqrt(sq_distances.sum(axis=1) / max(sq_distances.shape[1], 1))
    bandwidth = np.maximum(bandwidth, 1e-3 * bandwidth.mean() + 1e-12)
    weights = np.exp(-np.minimum(sq_distances / (bandwidth[:, None] * bandwidth[indices]), 20))
    return symmetrise_graph(build_sparse_graph(indices, weights * is_edge))


def normalise_graph(graph: Matrix, regularisation: float = 0.0) -> Matrix:
    """Return D^-½ W D^-½ for `graph`, with `regularisation` times the mean degree added to D."""
    degrees = graph.sum(axis=1)
    degrees = degrees + regularisation * degrees.mean()
    scale = sparse.diags_array(1 / np.sqrt(np.where(degrees > 0, degrees, 1)))
    return sparse.csr_array(scale @ graph @ scale)


def merge_neighbour_lists(lists: Iterable[Array]) -> tuple[Array, Array]:
    """Return the union of several neighbour lists, for each sample.

    Parameters
    ----------
    lists : iterable of ndarray of shape (n_samples, n_neighbours)
        The row indices of the neighbours. An entry of -1 means no neighbour.

    Returns
    -------
    indices : ndarray of shape (n_samples, total n_neighbours)
        The concatenated lists, with each row sorted.
    is_edge : ndarray of the same shape
        False for duplicates, and for the entries that were -1.
    """
    indices = np.sort(np.hstack(list(lists)), axis=1)
    return np.maximum(indices, 0), np.diff(indices, axis=1, prepend=-1) > 0


def find_neighbour_union(
    views: Iterable[Matrix], n_neighbours: int, *, device: str = "cpu"
) -> tuple[Array, Array]:
    """Return `merge_neighbour_lists` of the `n_neighbours` edges of a sample in each of `views`."""
    edges = (find_neighbour_edges(view, n_neighbours, device=device) for view in views)
    return merge_neighbour_lists(np.where(is_edge, indices, -1) for indices, _, is_edge in edges)


def compute_edge_products(points: Matrix, indices: Array) -> Array:
    """Return the inner products of each `points[i]` with the rows `points[indices[i]]`."""
    n_rows, n_neighbours = indices.shape
    products = np.empty(indices.shape, dtype=points.dtype)
    if not sparse.issparse(points):
        for rows in row_blocks(n_rows, n_neighbours * points.shape[1], cells=2**17):
            products[rows] = (points[indices[rows]] @ points[rows, :, None])[..., 0]
        return products
    width = points.shape[1]
    for rows in row_blocks(n_rows, max(width, n_neighbours * points.nnz // n_rows)):
        # Offsetting each neighbour's columns into the flattened block gives one sparse product.
        block, neighbours = points[rows].toarray(), points[indices[rows].ravel()]
        entries_per_row = np.diff(neighbours.indptr[::n_neighbours])
        offsets = np.repeat(np.arange(len(block)) * width, entries_per_row)
        arrays = neighbours.data, neighbours.indices + offsets, neighbours.indptr
        shifted = sparse.csr_array(arrays, shape=(neighbours.shape[0], block.size))
        products[rows] = (shifted @ block.ravel()).reshape(-1, n_neighbours)
    return products


def compute_edge_distances(points: Matrix, indices: Array) -> Array:
    """Return the squared distances from each `points[i]` to `points[indices[i]]`."""
    sq_norms = compute_squared_norms(points)
    distances = sq_norms[:, None] + sq_norms[indices] - 2 * compute_edge_products(points, indices)
    return np.asarray(np.maximum(distances, 0))
