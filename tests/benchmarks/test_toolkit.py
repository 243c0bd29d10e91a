"""Each routine that the toolkit writes for itself, beside the library's. It must be the faster."""

import time

import numpy as np
import pytest
from openTSNE import TSNE
from scipy import linalg
from scipy.sparse.linalg import eigsh, lobpcg
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness
from sklearn.metrics.pairwise import paired_euclidean_distances
from sklearn.neighbors import NearestNeighbors

import mvbench
from mvbench.render.tsne import compute_tsne
from mvbench.toolkit.eigen import compute_top_eigenpairs, orthonormalise_columns
from mvbench.toolkit.graphs import build_neighbour_graph, compute_edge_distances, normalise_graph
from mvbench.toolkit.kmeans import kmeans
from mvbench.toolkit.neighbours import find_nearest_neighbours
from mvbench.toolkit.pca import compute_pca
from mvbench.toolkit.prepare import prepare

INPUTS = {
    "2,000 images": "handwritten:views=pix",
    "3,000 documents": "synthetic:seed=2027:samples=3000:kind=counts:width=5000",
    "30,000 rows": "synthetic:seed=2027:samples=30000:width=100",
}
RNG = np.random.default_rng


def make_eigen_calls(points):
    graph = normalise_graph(build_neighbour_graph(points)).astype(np.float32)
    init = RNG(0).standard_normal((graph.shape[0], 10), dtype=np.float32)
    return (
        lambda: compute_top_eigenpairs(graph, 10, RNG(0)),
        lambda: lobpcg(graph, init.copy(), tol=2e-4, maxiter=600),
    )


def make_neighbour_calls(points):
    search = NearestNeighbors(n_neighbors=20, algorithm="brute")
    return lambda: find_nearest_neighbours(points, 20), lambda: search.fit(points).kneighbors()


def make_distance_calls(points):
    indices = find_nearest_neighbours(points, 20).indices
    return (
        lambda: compute_edge_distances(points, indices),
        lambda: [paired_euclidean_distances(points, points[column]) for column in indices.T],
    )


def make_qr_calls(points):
    block = RNG(0).standard_normal((points.shape[0], 80), dtype=np.float32)
    return lambda: orthonormalise_columns(block), lambda: linalg.qr(
        block, mode="economic", check_finite=False
    )


def make_kmeans_calls(points):
    return lambda: kmeans(points, 10, RNG(0)), lambda: KMeans(10, n_init=10).fit(points)


def make_pca_calls(points):
    return lambda: compute_pca(points, 64, RNG(0)), lambda: PCA(64).fit_transform(points)


def measure_min_cpu_seconds(function):
    def time_call():
        start_time = time.process_time()
        function()
        return time.process_time() - start_time

    return min(time_call() for _ in range(3))


@pytest.mark.filterwarnings("ignore:Exited")
@pytest.mark.parametrize(
    "job",
    [
        make_eigen_calls,
        make_neighbour_calls,
        make_distance_calls,
        make_qr_calls,
        make_kmeans_calls,
        make_pca_calls,
    ],
)
def test_speedup_over_library(job, benchmark):
    def measure_speedups():
        for title, name in INPUTS.items():
            seconds, library_seconds = map(
                measure_min_cpu_seconds, job(prepare(mvbench.load_dataset(name).views)[0])
            )
            benchmark.extra_info[f"times faster on {title}"] = library_seconds / seconds
        return list(benchmark.extra_info.values())

    assert np.prod(benchmark.pedantic(measure_speedups)) > 1


@pytest.mark.parametrize("name", ["handwritten:views=pix", "synthetic:seed=2027:samples=2500"])
def test_tsne_versus_opentsne(name, benchmark):
    """openTSNE gets the same 30 components, and its defaults."""
    view = prepare(mvbench.load_dataset(name).views)[0]
    points = compute_pca(RNG(0).permutation(view), 30, RNG(0))
    info = benchmark.extra_info

    def run_embeddings():
        for name_prefix, embed in {
            "ours": compute_tsne,
            "theirs": TSNE(random_state=0).fit,
        }.items():
            start_time = time.process_time()
            coordinates = np.asarray(embed(points))
            info[f"{name_prefix}, CPU s"] = time.process_time() - start_time
            info[f"{name_prefix}, trustworthiness"] = trustworthiness(
                points, coordinates, n_neighbors=10
            )

    benchmark.pedantic(run_embeddings)
    assert info["theirs, CPU s"] >= 2 * info["ours, CPU s"]
    assert info["ours, trustworthiness"] >= info["theirs, trustworthiness"] - 0.01


def test_arpack_misses_the_eigenvectors_of_components(benchmark):
    """Why the eigen-solver is timed beside LOBPCG, and not beside `eigsh`, which is quicker."""
    points = RNG(0).normal(size=(2000, 3)) + 100 * np.repeat(np.arange(10), 200)[:, None]
    graph = normalise_graph(build_neighbour_graph(points))
    eigenvalues = benchmark.pedantic(compute_top_eigenpairs, (graph, 10, RNG(0)))[0]
    arpack_values = eigsh(graph, 10, which="LA", tol=1e-4, v0=RNG(0).normal(size=2000))[0]
    benchmark.extra_info["of 10 found by eigsh"] = n_recovered = int(
        np.sum(arpack_values > 1 - 1e-4)
    )
    assert eigenvalues == pytest.approx(1, abs=1e-4) and n_recovered < 10
