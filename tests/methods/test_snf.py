"""Tests of SNF."""

import numpy as np
import pytest

from mvbench_baselines.snf import method as snf

from ..support.methods import (
    VIEWS,
    assert_enforces_max_kernel_samples,
    compute_snftool_affinity,
    select_top_k,
)


def normalise_network(matrix):
    off_diagonal = matrix - np.diag(np.diag(matrix))
    rows = off_diagonal / (2 * off_diagonal.sum(axis=1, keepdims=True)) + np.eye(len(matrix)) / 2
    return (rows + rows.T) / 2


@pytest.mark.parametrize(("distance", "metric"), [("squared", "sqeuclidean"), ("euclidean",) * 2])
def test_fusion_matches_snftool_cross_diffusion(distance, metric):
    networks = [normalise_network(compute_snftool_affinity(view, 7, metric)) for view in VIEWS]
    knn_graphs = [select_top_k(network, 7) for network in networks]
    for _ in range(4):
        others = [(sum(networks) - current) / 2 for current in networks]
        networks = [normalise_network(s @ p @ s.T) for s, p in zip(knn_graphs, others, strict=True)]
    model = snf.SNF(preset="paper", distance=distance)
    actual = snf.fuse_networks([model.compute_kernel(view, 7) for view in VIEWS], 7, rounds=4)
    assert actual == pytest.approx(normalise_network(sum(networks) / 3), rel=1e-3)


def test_too_many_samples_raises_input_error():
    assert_enforces_max_kernel_samples("snf")
