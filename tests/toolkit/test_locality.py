import numpy as np
import pytest
from scipy import sparse

from mvbench.toolkit.graphs import symmetrise_graph
from mvbench.toolkit.locality import reorder_graph


@pytest.mark.parametrize("shape", [(60_000,), (60_000, 7)])
def test_reordered_graph_gives_identical_products(shape):
    rng = np.random.default_rng(0)
    # With a mean of two edges in each row, some rows are empty.
    adjacency = sparse.random_array((60_000, 60_000), density=2 / 60_000, dtype=np.float32, rng=rng)
    graph, block = symmetrise_graph(adjacency), rng.standard_normal(shape, dtype=np.float32)
    operator = reorder_graph(graph)
    assert not sparse.issparse(operator)
    np.testing.assert_array_equal(operator @ block, graph @ block, strict=True)
