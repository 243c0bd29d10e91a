"""Array type aliases, and functions that accept both dense and sparse matrices."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Array = NDArray[Any]
"""A `numpy.ndarray` of any shape and dtype."""
type Matrix = Any
"""A two-dimensional `numpy.ndarray` or a `scipy.sparse.csr_array`."""

SPARSE_THRESHOLD = 0.1
_BLOCK_ELEMENTS = 2**20


def dense(matrix: Matrix) -> Array:
    """Return a dense or sparse matrix as a NumPy array.

    Parameters
    ----------
    matrix : ndarray or sparse array of shape (n_samples, n_features)
        The matrix to convert.

    Returns
    -------
    ndarray of shape (n_samples, n_features)
        The values. A dense `matrix` is not copied.

    Examples
    --------
    >>> dense(sparse.csr_array([[0, 2]])).tolist()
    [[0, 2]]
    """
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def get_stored_values(matrix: Matrix) -> Array:
    """Return the stored entries of a sparse `matrix`, or all elements of a dense one."""
    return np.asarray(matrix.data if sparse.issparse(matrix) else matrix)


def compute_density(matrix: Matrix) -> float:
    """Return the fraction of the elements of `matrix` that are non-zero."""
    element_count: int = matrix.shape[0] * matrix.shape[1]
    return int(np.count_nonzero(get_stored_values(matrix) != 0)) / max(element_count, 1)


def to_canonical_format(matrix: Matrix) -> Matrix:
    """Return `matrix` as CSR if its density is below `SPARSE_THRESHOLD`, else dense in C order.

    This makes results independent of the storage format of the input.
    """
    if sparse.issparse(matrix) and compute_density(matrix) < SPARSE_THRESHOLD:
        return sparse.csr_array(matrix)
    matrix = sparsify_matrix(dense(matrix))
    return matrix if sparse.issparse(matrix) else np.ascontiguousarray(matrix)


def sparsify_matrix(matrix: Matrix) -> Matrix:
    """Return `matrix` as CSR if it is dense with density below `SPARSE_THRESHOLD`, else as is."""
    if sparse.issparse(matrix):
        return matrix
    is_column_major = matrix.flags.f_contiguous
    row_major = matrix.T if is_column_major else matrix
    # Fast path: most dense matrices reach the threshold within their first eighth.
    head = row_major[: len(row_major) // 8]
    if not row_major.size or (head[:1].all() and _exceeds_density(head != 0, row_major.size)):
        return matrix
    if _exceeds_density(nonzero_mask := row_major != 0, row_major.size):
        return matrix
    # Several times faster than `csr_array(matrix)`, which searches in two dimensions.
    flat_indices, width = np.flatnonzero(nonzero_mask), row_major.shape[1]
    indptr = np.searchsorted(flat_indices, np.arange(len(row_major) + 1) * width)
    dtype = np.float32 if row_major.dtype == np.float16 else row_major.dtype
    values = row_major.ravel()[flat_indices].astype(dtype)
    csr_arrays = (values, (flat_indices % width).astype(np.int32), indptr.astype(np.int32))
    result = sparse.csr_array(csr_arrays, shape=row_major.shape)
    return result.T.tocsr() if is_column_major else result


def _exceeds_density(nonzero_mask: Array, element_count: int) -> bool:
    return int(np.count_nonzero(nonzero_mask)) / element_count >= SPARSE_THRESHOLD


def row_blocks(n_rows: int, width: int, cells: int = _BLOCK_ELEMENTS) -> Iterator[slice]:
    """Split the rows of a matrix into consecutive blocks, to bound the size of temporary arrays.

    Parameters
    ----------
    n_rows : int
        The number of rows.
    width : int
        The number of elements in each row.
    cells : int, default=2**20
        The maximum number of elements in a block. A block has at least one row.

    Returns
    -------
    iterator of slice
        The rows of each block.

    Examples
    --------
    >>> [(rows.start, rows.stop) for rows in row_blocks(5, width=2, cells=4)]
    [(0, 2), (2, 4), (4, 5)]
    """
    step = max(1, cells // max(width, 1))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))
