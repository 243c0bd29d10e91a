"""Detection of feature columns that duplicate the labels, regardless of name and encoding."""

import numpy as np
from scipy import sparse

from mvbench.data.matrix import Array, Matrix, dense, row_blocks

# With fewer samples, a measured column can match the classes by chance.
_MIN_SAMPLES = 12
_PROBE_ROWS = 32


def find_label_copies(classes: Array, matrix: Matrix) -> Array:
    """Return the indices of the columns of `matrix` that duplicate `classes` (-1 is unlabelled).

    These are the columns that are constant within each class, if together they distinguish all
    classes. That holds for renumbered labels and one-hot columns, but not for an indicator of one
    class among several.
    """
    rows, empty = np.flatnonzero(classes >= 0), np.empty(0, dtype=int)
    sizes = np.bincount(classes[rows])
    if len(rows) < max(_MIN_SAMPLES, 2 * int((sizes > 0).sum())) or matrix.dtype.kind == "c":
        return empty
    matrix = sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix
    class_rows = np.zeros(len(sizes), dtype=int)
    class_rows[classes[rows]] = rows
    probe_rows = rows[:: len(rows) // _PROBE_ROWS + 1]
    reference_rows = class_rows[classes[probe_rows]]
    columns = _find_candidate_columns(matrix, probe_rows, reference_rows, class_rows[sizes > 0])
    if not len(columns):
        return empty
    sorted_rows, sizes = rows[np.argsort(classes[rows], kind="stable")], sizes[sizes > 0]
    starts = np.cumsum(sizes) - sizes
    copy_chunks, codes = [empty], [np.empty((len(sizes), 0))]
    for block in row_blocks(len(columns), len(rows)):
        values = dense(matrix[:, columns[block]])[sorted_rows].astype(float)
        low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        is_copy = (low == high).all(axis=0) & (low != low[0]).any(axis=0)
        copy_chunks.append(columns[block][is_copy])
        codes.append(low[:, is_copy])
    copies = np.concatenate(copy_chunks)
    if not len(copies) or len(np.unique(np.hstack(codes), axis=0)) < len(sizes):
        return empty
    # A graph's columns are samples, so either all of them are dropped or none.
    is_square_subset = matrix.shape[0] == matrix.shape[1] > len(copies)
    return empty if is_square_subset and _is_symmetric(matrix, copies) else copies


def _find_candidate_columns(
    matrix: Matrix, rows: Array, reference_rows: Array, class_rows: Array
) -> Array:
    """Return the columns in which `rows` equal `reference_rows` and `class_rows` are not equal."""
    differences = matrix[rows].astype(float) - matrix[reference_rows].astype(float)
    equal_columns = np.flatnonzero((abs(differences) > 0).sum(axis=0) == 0)
    differs_by_class = matrix[class_rows[1:]] != matrix[class_rows[:-1]]
    return np.intersect1d(equal_columns, np.flatnonzero(differs_by_class.sum(axis=0)))


def _is_symmetric(matrix: Matrix, columns: Array) -> bool:
    return np.array_equal(dense(matrix[:, columns[:1]]).T, dense(matrix[columns[:1]]))
