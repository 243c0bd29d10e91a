import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_blobs

from mvbench.protocol.metrics import compute_scores
from mvbench.toolkit.kmeans import compute_cluster_means, kmeans


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_centres_and_inertia_match_closed_form(rng):
    result = kmeans(np.array([[0.0], [2], [10], [14]]), 2, rng)
    assert result.centres[result.labels, 0].tolist() == [1, 1, 12, 12]
    assert result.inertia == 10


def test_inertia_is_as_low_as_scikit_learns(rng):
    digits = load_digits().data
    sklearn_inertia = KMeans(10, n_init=10, random_state=0).fit(digits).inertia_
    assert kmeans(digits, 10, rng).inertia <= 1.005 * sklearn_inertia


@pytest.mark.parametrize(
    ("n_samples", "width", "n_clusters"), [(1000, 20, 100), (300, 500, 6), (12_000, 8, 5)]
)
def test_labels_centres_and_inertia_on_blobs(n_samples, width, n_clusters, rng):
    points, true_labels = make_blobs(n_samples, width, centers=n_clusters, random_state=0)
    labels, centres, inertia = kmeans(points + 1e6, n_clusters, rng)
    assert compute_scores(true_labels, labels)["acc"] == 1
    means = compute_cluster_means(points, labels, n_clusters)
    assert centres - 1e6 == pytest.approx(means, abs=1e-6)
    assert inertia == pytest.approx(np.square(points + 1e6 - centres[labels]).sum())


def test_sparse_points_with_int64_indices(rng):
    points = sparse.csr_array(np.kron(np.eye(3), np.ones((10, 60))))
    points.indices, points.indptr = points.indices.astype(np.int64), points.indptr.astype(np.int64)
    assert compute_scores(np.repeat([0, 1, 2], 10), kmeans(points, 3, rng).labels)["acc"] == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("n_samples", "n_clusters"), [(1, 1), (3, 3), (20, 4)])
def test_fewer_distinct_points_than_clusters(n_samples, n_clusters, rng):
    result = kmeans(np.ones((n_samples, 2)), n_clusters, rng)
    assert (len(result.labels), result.inertia) == (n_samples, 0)
