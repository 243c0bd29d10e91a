"""MultiDMF, a deep semi-NMF of all views with one shared, graph-smoothed code."""

from typing import ClassVar, Literal

import numpy as np
from scipy import linalg, special
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils.extmath import randomized_svd

from mvbench import Array, Count, InputError, Matrix, Method, Positive, Views, Weight
from mvbench.toolkit.graphs import build_neighbour_graph, build_sparse_graph
from mvbench.toolkit.kmeans import kmeans
from mvbench.toolkit.locality import reorder_graph
from mvbench.toolkit.neighbours import compute_squared_norms, find_nearest_neighbours
from mvbench.toolkit.pca import reduce_views
from mvbench.toolkit.spectral import compute_spectral_embedding

_BANDWIDTH_SAMPLE_SIZE = 3000
_EPSILON = 1e-12


class MultiDMF(Method):
    """Minimises Σ_v α_v^γ (‖X_v − H Z_vm ⋯ Z_v1‖² + β tr(Hᵀ L_v H)), with H ≥ 0 and Σα = 1.

    H is pretrained layer by layer, fine-tuned, and then clustered spectrally.

    Zhao, Ding and Fu, "Multi-View Clustering via Deep Matrix Factorization", AAAI 2017.

    Parameters
    ----------
    layers : tuple of int
        The widths of the semi-NMF layers.
    beta : float
        β, the weight of smoothness on each view's graph.
    gamma : float
        γ, the exponent of the view weights. It must not be 1. Below 1, a view with a larger error
        gets a larger weight.
    graph : {"common", "heat"}
        The common neighbour graph, or a heat kernel as in the released code.
    neighbours : int
        The number of nearest neighbours of each sample in each view.
    pretraining : int
        The number of pretraining updates of each layer.
    rounds : int
        The number of updates of the shared code H.
    components : int or None
        The number of principal components kept of each view. None disables PCA.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster label of each sample.
    embedding_ : ndarray of shape (n_samples, width)
        The learnt representation of each sample.
    embeddings_ : dict of str to ndarray
        `code`, the shared code H.
    history_ : list of dict
        The objective after each round.
    details_ : dict
        `view_weights`, α by view name.
    """

    layers: tuple[Count, ...] = (50, 20)
    beta: Weight = 0.1
    gamma: Positive = 5.0
    graph: Literal["common", "heat"] = "common"
    neighbours: Count = 30
    pretraining: Count = 20
    rounds: Count = 50
    components: Count | None = 100

    presets: ClassVar = {
        "paper": {
            "preprocess": "unit",
            "components": None,
            "layers": (100, 50),
            "beta": 0.01,
            "gamma": 0.1,
            "graph": "heat",
            "neighbours": 5,
            "pretraining": 100,
            "rounds": 100,
        }
    }
    search_space: ClassVar = {
        "layers": [(50, 10), (50, 20), (100, 50)],
        "beta": [0.01, 0.1, 0.3, 1.0, 10.0, 100.0],
        "gamma": [0.1, 0.5, 5.0],
        "neighbours": [5, 10, 20, 30],
    }

    def check_settings(self) -> None:
        super().check_settings()
        if self.gamma == 1:
            raise InputError("MultiDMF: 'gamma' must not be 1, where view weights are undefined.")

    def cluster(self, views: Views) -> Array:
        graphs = [self._build_graph(view) for view in views]
        degrees = np.array([graph.sum(axis=1)[:, None] for graph in graphs])
        graphs = [reorder_graph(graph) for graph in graphs]
        reduced = reduce_views(views, self.components, self.rng_) if self.components else views
        targets = list(reduced)
        squared_norms = np.array([compute_squared_norms(x).sum(dtype=float) for x in targets])
        # Separately pretrained codes are not aligned, and the authors cluster the last view's.
        code = self._pretrain_layers(targets[-1])
        smoothed = np.array([graph @ code for graph in graphs])
        alpha = np.full(len(views), 1 / len(views))
        self.history_: list[dict[str, float]] = []
        for step in range(1, self.rounds + 1):
            # Solving for a view's layers in turn leaves their product at the least-squares map.
            crosses, grams = _solve_least_squares(code, targets)
            weights = ((alpha / alpha.max()) ** self.gamma).astype(code.dtype)
            code = update_semi_nmf(
                code,
                cross=np.tensordot(weights, crosses, 1),
                gram=np.tensordot(weights, grams, 1),
                adjacency_term=np.tensordot(self.beta * weights, smoothed, 1),
                degree_term=np.tensordot(self.beta * weights, degrees, 1) * code,
            )
            smoothed = np.array([graph @ code for graph in graphs])
            code_terms = code @ grams - 2 * crosses + self.beta * (degrees * code - smoothed)
            errors = squared_norms + (code * code_terms).sum(axis=(1, 2), dtype=float)
            errors = np.maximum(errors, _EPSILON)
            alpha = special.softmax(np.log(errors) / (1 - self.gamma))
            self.history_.append({"step": step, "loss": float(alpha**self.gamma @ errors)})

        self.details_ = {"view_weights": dict(zip(views.names, alpha.tolist(), strict=True))}
        self.embeddings_ = {"code": code}
        code_graph = self._build_graph(code, 1)
        self.embedding_ = compute_spectral_embedding(code_graph, self.n_clusters, self.rng_)
        return kmeans(self.embedding_, self.n_clusters, self.rng_).labels

    def _build_graph(self, points: Matrix, bandwidth: float | None = None) -> Matrix:
        """Return the common graph or a heat kernel. `bandwidth` defaults to the mean distance."""
        if self.graph == "common":
            return build_neighbour_graph(points, self.neighbours, device=self.device)
        if bandwidth is None:
            sample = points[self.rng_.permutation(points.shape[0])[:_BANDWIDTH_SAMPLE_SIZE]]
            bandwidth = float(euclidean_distances(sample).mean()) or 1
        indices, squared = find_nearest_neighbours(points, self.neighbours, device=self.device)
        directed = build_sparse_graph(indices, np.exp(-squared / (2 * bandwidth**2)))
        return directed.maximum(directed.T)

    def _pretrain_layers(self, code: Matrix) -> Array:
        """Return the last layer's code, where each layer is a semi-NMF of the previous one."""
        for layer in self.layers or (self.n_clusters,):
            target = code
            code = compute_svd_init(target, max(layer, self.n_clusters), self.rng_)
            for _ in range(self.pretraining):
                (cross,), (gram,) = _solve_least_squares(code, [target])
                code = update_semi_nmf(code, cross, gram)
        return np.asarray(code)


def compute_svd_init(target: Matrix, width: int, rng: np.random.Generator) -> Array:
    """Return a non-negative (n_samples, `width`) code from the singular vectors of `target`.

    A multiple of one positive vector is added to each until it is ≥ 0. That vector is the first
    singular vector if it is positive, and the code then fits as well as the truncated SVD. Columns
    beyond the width of `target` are random.
    """
    n_samples, seed = target.shape[0], int(rng.integers(2**31))
    vectors = randomized_svd(target, min(width, *target.shape), random_state=seed)[0]
    first = vectors[:, :1]
    shift = first if first.min() > 1e-3 * first.max() else np.ones_like(first)
    shifted = vectors + shift * np.maximum(-vectors / shift, 0).max(axis=0)
    padding = rng.random((n_samples, min(width, n_samples) - vectors.shape[1])) / np.sqrt(n_samples)
    return np.asarray(np.maximum(np.hstack([shifted, padding]), _EPSILON), dtype=np.float32)


def update_semi_nmf(
    code: Array,
    cross: Array,
    gram: Array,
    adjacency_term: Array | float = 0,
    degree_term: Array | float = 0,
) -> Array:
    """Return `code` H ≥ 0 after one multiplicative update.

    The update cannot increase tr(H G Hᵀ − 2 H Cᵀ + Hᵀ (D − A) H), where C is `cross` and G is
    `gram`. For a graph A with degrees D, `adjacency_term` is AH and `degree_term` is DH.
    """
    numerator = np.maximum(cross, 0) + code @ np.maximum(-gram, 0) + adjacency_term
    denominator = np.maximum(-cross, 0) + code @ np.maximum(gram, 0) + degree_term
    updated = code * np.sqrt(numerator / np.maximum(denominator, _EPSILON))
    return np.asarray(np.maximum(updated, _EPSILON))


def _solve_least_squares(code: Array, targets: list[Matrix]) -> tuple[Array, Array]:
    """Return X Zᵀ and Z Zᵀ for each X in `targets`, where Z minimises ‖X − H Z‖ for `code` H."""
    code64 = code.astype(float)
    inverse = linalg.pinvh(code64.T @ code64, rtol=1e-8)
    bases = [((target.T @ code) @ inverse).astype(code.dtype) for target in targets]
    crosses = [target @ basis for target, basis in zip(targets, bases, strict=True)]
    return np.array(crosses), np.array([basis.T @ basis for basis in bases])
