from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import mutual_info_score

from mvbench.toolkit.communities import (
    compute_max_conductance,
    compute_mixing_matrix,
    compute_mutual_info,
    encode_one_hot,
    iter_cluster_merges,
    propagate_labels,
)

# Two triangles, joined by one edge between nodes 2 and 3.
EDGES = np.array([[0, 0, 1, 2, 3, 3, 4], [1, 2, 2, 3, 4, 5, 5]])
SOURCES, TARGETS = np.hstack([EDGES, EDGES[::-1]])
TRIANGLES = sparse.csr_array((np.ones(14), (SOURCES, TARGETS)))
TRUE_LABELS = np.repeat([0, 1], 3)


def compute_label_mixing(graph, labels):
    one_hot = encode_one_hot(labels, labels.max() + 1)
    return compute_mixing_matrix(one_hot, graph @ one_hot)


def test_mixing_conductance_and_mutual_info_of_two_triangles():
    mixing = compute_label_mixing(TRIANGLES, TRUE_LABELS)
    np.testing.assert_allclose(mixing * 14, [[6, 1], [1, 6]])
    assert compute_max_conductance(mixing) == pytest.approx(1 / 7)
    expected = mutual_info_score(TRUE_LABELS[SOURCES], TRUE_LABELS[TARGETS])
    assert compute_mutual_info(mixing) == pytest.approx(expected)


def test_label_propagation_corrects_a_label_but_empties_no_cluster():
    corrected = propagate_labels(TRIANGLES, np.array([4, 4, 7, 7, 7, 7]))
    assert corrected.tolist() == TRUE_LABELS.tolist()
    with_singleton = np.array([0, 0, 0, 0, 0, 1])
    assert propagate_labels(TRIANGLES, with_singleton).tolist() == with_singleton.tolist()


@pytest.mark.parametrize("size_exponent", [0, 0.5, 1])
def test_each_merge_is_the_best_of_all_pairs(size_exponent):
    weights = np.random.default_rng(0).random((30, 30)) ** 8
    graph = sparse.csr_array(weights + weights.T)

    def compute_quality(labels):
        total = 0
        for mask in labels == np.unique(labels)[:, None]:
            volume = graph[mask].sum() / graph.sum()
            internal = graph[mask][:, mask].sum() / graph[mask].sum()
            total += volume**size_exponent * (internal - volume)
        return total

    steps = list(iter_cluster_merges(graph, np.arange(30) % 6, size_exponent))
    assert [sorted(set(labels)) for labels in steps] == [list(range(n)) for n in range(6, 0, -1)]
    for before, after in pairwise(steps):
        pairs = [(a, b) for a in set(before) for b in range(a)]
        best = max(compute_quality(np.where(before == a, b, before)) for a, b in pairs)
        assert compute_quality(after) == pytest.approx(best, abs=1e-6)
