"""Tests of t-SNE against scikit-learn and openTSNE."""

import numpy as np
import pytest
from openTSNE.affinity import PerplexityBasedNN
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE, trustworthiness

from mvbench.render.plots import project_sample
from mvbench.render.tsne import compute_affinities, compute_tsne


def test_affinities_match_opentsne():
    points = np.random.default_rng(0).normal(size=(120, 4)).astype(np.float32)
    expected = PerplexityBasedNN(points, perplexity=30, method="exact", k_neighbors=119).P
    assert abs(compute_affinities(points) - expected.toarray()).sum() < 0.01


def test_trustworthiness_matches_scikit_learn():
    digits = np.random.default_rng(0).permutation(load_digits().data)[:400]
    reference = TSNE(max_iter=500, angle=0.8, random_state=0).fit_transform(digits)
    assert trustworthiness(digits, compute_tsne(digits)) > trustworthiness(digits, reference) - 0.01


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 40])
@pytest.mark.parametrize("distinct", [1, 3, 40])
def test_few_or_duplicate_points_get_finite_coordinates(rows, distinct):
    points = np.random.default_rng(0).normal(size=(distinct, 6))[np.arange(rows) % distinct]
    coordinates = compute_tsne(points)
    assert coordinates.shape == (rows, 2) and np.isfinite(coordinates).all()


def test_a_rare_cluster_is_sampled_and_separated():
    labels = (np.arange(5000) < 12).astype(int)
    points = np.random.default_rng(0).normal(size=(5000, 5)) + 9 * labels[:, None]
    rows, coordinates = project_sample(points, labels, 200)
    distances = squareform(pdist(coordinates))[labels[rows] == 1]
    assert len(distances) == 10
    assert distances[:, labels[rows] == 1].max() < distances[:, labels[rows] == 0].min()
