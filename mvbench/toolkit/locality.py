"""Cache-efficient products with a sparse graph that is too large for the CPU cache."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator

from mvbench.data.matrix import Array, Matrix

_MAX_ROWS_IN_CACHE = 50_000


def reorder_graph(graph: Matrix) -> Matrix:
    """Return an operator whose products equal those of the symmetric `graph` exactly, but faster.

    It renumbers the rows so that neighbours are close in memory. A small or dense `graph` is
    returned unchanged.
    """
    if not sparse.issparse(graph) or graph.shape[0] <= _MAX_ROWS_IN_CACHE:
        return graph
    order = reverse_cuthill_mckee(graph, symmetric_mode=True)
    inverse_order = np.argsort(order).astype(graph.indices.dtype)
    rows = graph[order]
    # Each row keeps the order of its entries, so its sum has the same rounding error.
    columns = inverse_order[rows.indices]
    banded = sparse.csr_array((rows.data, columns, rows.indptr), shape=graph.shape)

    def multiply_block(block: Array) -> Array:
        return np.asarray((banded @ block[order])[inverse_order])

    return LinearOperator(graph.shape, multiply_block, matmat=multiply_block, dtype=graph.dtype)
