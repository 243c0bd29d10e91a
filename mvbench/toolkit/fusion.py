"""Fusion of possibly incomplete views into three neighbour graphs and their mean."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from mvbench.data.matrix import Array, Matrix
from mvbench.data.views import Views
from mvbench.toolkit.cca import fit_generalised_cca
from mvbench.toolkit.directions import normalise_rows
from mvbench.toolkit.graphs import build_neighbour_graph, symmetrise_graph
from mvbench.toolkit.neighbours import compute_squared_norms
from mvbench.toolkit.pca import ViewPCA, compute_pca
from mvbench.toolkit.prepare import unit_rows

_MAX_WIDTH = 128
_MIN_WIDTH = 32
_TOTAL_WIDTH = 768
_WHITENING_EXPONENT = 0.15
_VARIATE_EXPONENT = 1.25
_CHANCE_AGREEMENT = 0.02


def build_transition_matrix(graph: Matrix) -> Matrix:
    """Return `graph` as a sparse matrix in which each non-empty row sums to 1."""
    degrees = graph.sum(axis=1)
    return sparse.csr_array(sparse.diags_array(1 / np.where(degrees > 0, degrees, 1)) @ graph)


def get_adjacency(view: Matrix, kind: str) -> Matrix | None:
    """Return the binary adjacency matrix if `view` is sparse and `kind` is `graph`, or else None.

    A dense square view is treated as features.
    """
    if kind != "graph" or not sparse.issparse(view):
        return None
    return sparse.csr_array(view != 0, dtype=np.float32)


class PcaEncoder:
    """PCA of each view, with slight whitening. Rows of zeros are treated as absent.

    Calling it returns the codes of any prepared views.

    Parameters
    ----------
    views : Views
        The prepared views on which to fit the PCA.
    rng : numpy.random.Generator
        The source of random numbers.
    """

    def __init__(self, views: Views, rng: np.random.Generator) -> None:
        width = int(np.clip(_TOTAL_WIDTH // len(views), _MIN_WIDTH, _MAX_WIDTH))
        views = _mask_empty_rows(views)
        # A view with no present row still needs a projection. All of its scores are zero.
        fit_mask = views.present | ~views.present.any(axis=0)
        self._reduction = ViewPCA(replace(views, present=fit_mask), width, rng)
        deviations = [scores.std(axis=0) for scores in self._reduction(views)]
        self._scales = [(s + 0.1 * s.mean() + 1e-12) ** -_WHITENING_EXPONENT for s in deviations]

    def __call__(self, views: Views) -> Views:
        reduced = self._reduction(_mask_empty_rows(views))
        return reduced.replace_matrices(map(np.multiply, reduced, self._scales, strict=True))


def _mask_empty_rows(views: Views) -> Views:
    """Mark rows of zeros as absent, since centring would make them a spurious tight cluster."""
    is_nonzero = np.column_stack([compute_squared_norms(view) > 0 for view in views])
    return replace(views, present=views.present & is_nonzero)


class ViewFusion:
    """Neighbour graphs and embeddings that combine all views.

    Parameters
    ----------
    views : Views
        The prepared views.
    n_neighbours : int
        The number of neighbours of each sample in every graph.
    n_variates : int
        The number of canonical variates.
    rng : numpy.random.Generator
        The source of random numbers.
    device : str
        The device on which to search for neighbours.

    Attributes
    ----------
    encoder : PcaEncoder
        The map from prepared views to codes.
    codes : Views
        The encoded views.
    view_graphs : list of sparse matrices of shape (n_samples, n_samples)
        The neighbour graph of each view, over the samples that have it.
    weights : ndarray of shape (n_views,)
        From 0 to 1; lower for a view whose neighbours are dissimilar in the other views.
    concatenated : ndarray of shape (n_samples, width)
        The PCA scores of the weighted, concatenated codes.
    variates : ndarray of shape (n_samples, n_variates)
        The canonical variates of the codes.
    summed_graph, concatenated_graph, variate_graph : sparse matrix
        The weighted mean of `view_graphs`, and the graphs of `concatenated` and `variates`.
    graph : sparse matrix
        The mean of those three graphs.
    """

    def __init__(
        self,
        views: Views,
        n_neighbours: int,
        n_variates: int,
        rng: np.random.Generator,
        device: str = "cpu",
    ) -> None:
        self.n_neighbours, self.device = n_neighbours, device
        self.encoder = PcaEncoder(views, rng)
        self.codes = self.encoder(views)
        self.view_graphs = [self._build_graph(code) for code in self.codes]
        for v, adjacency in enumerate(map(get_adjacency, views, views.kinds, strict=True)):
            if adjacency is not None:
                adjacency_graph = symmetrise_graph(build_transition_matrix(adjacency))
                self.view_graphs[v] = (self.view_graphs[v] + adjacency_graph) / 2
        self.weights = _compute_view_weights(self.codes, self.view_graphs)
        proportions = self.weights / self.weights.sum()
        weighted_graphs = map(sparse.csr_array.multiply, self.view_graphs, proportions, strict=True)
        self.summed_graph: Matrix = sum(weighted_graphs)

        imputed = list(map(self._impute_code, self.codes, self.codes.present.T, strict=True))
        blocks = [normalise_rows(code) * np.sqrt(proportions[v]) for v, code in enumerate(imputed)]
        self.concatenated = compute_pca(np.hstack(blocks), max(_MAX_WIDTH, n_variates), rng)
        variates, explained = fit_generalised_cca(imputed, n_variates, rng)
        self.variates = variates * explained**_VARIATE_EXPONENT
        self.concatenated_graph = self._build_graph(self.concatenated)
        self.variate_graph = self._build_graph(self.variates)
        self.graph = (self.summed_graph + self.concatenated_graph + self.variate_graph) / 3

    def compute_smoothed_pca(self, n_components: int, rng: np.random.Generator) -> Array:
        """Return `n_components` PCA scores of `concatenated`, averaged twice over `graph`."""
        transition = build_transition_matrix(self.graph)
        smoothed = transition @ (transition @ self.concatenated)
        return compute_pca(normalise_rows(smoothed), n_components, rng)

    def diffuse_across_views(self, values: Array) -> Array:
        """Diffuse `values` one step in one view and one in another, summed over all pairs of views.

        `values` has one row for each sample. Only structure common to both views is preserved.
        """
        pairs = list(zip(self.view_graphs, self.weights, strict=True))
        diffused = [weight * (graph @ values) for graph, weight in pairs]
        total = sum(diffused)
        terms = (w * (graph @ (total - diffused[v])) for v, (graph, w) in enumerate(pairs))
        return np.asarray(sum(terms))

    def _build_graph(self, points: Array) -> Matrix:
        """Return the graph of the normalised non-zero `points`, with row sums of about 1."""
        rows = np.flatnonzero(points.any(axis=1))
        shape = (len(points), len(points))
        if len(rows) < 2:
            return sparse.csr_array(shape, dtype=np.float32)
        normalised = normalise_rows(points[rows])
        subgraph = build_neighbour_graph(normalised, self.n_neighbours, device=self.device)
        edges = symmetrise_graph(build_transition_matrix(subgraph)).tocoo()
        coordinates = (rows[edges.row].astype(np.int32), rows[edges.col].astype(np.int32))
        return sparse.csr_array((edges.data, coordinates), shape=shape, dtype=np.float32)

    def _impute_code(self, code: Array, is_present: Array) -> Array:
        """Return `code` with absent rows set to the mean of their neighbours in `summed_graph`."""
        if is_present.all():
            return code
        imputed = code.copy()
        transition = build_transition_matrix(self.summed_graph[~is_present][:, is_present])
        imputed[~is_present] = transition @ code[is_present]
        return imputed


def _compute_view_weights(codes: Views, graphs: list[Matrix]) -> Array:
    """Return view weights, which are 1 if a view's agreement is at least half the maximum."""
    similarity = np.zeros((len(codes), len(codes)))
    for v, is_present in enumerate(codes.present.T.astype(np.float32)):
        points = unit_rows(codes[v])
        for u, graph in enumerate(graphs):
            # The mean cosine, in view v, of samples that are neighbours in view u.
            total_weight = max(is_present @ (graph @ is_present), 1e-9)
            similarity[u, v] = np.vdot(points, graph @ points) / total_weight
    similarity = np.clip(similarity / np.maximum(np.diag(similarity), 1e-9), 0, 1)
    np.fill_diagonal(similarity, 0)
    agreement = similarity.sum(axis=1) + _CHANCE_AGREEMENT
    return np.asarray(np.minimum(2 * agreement / agreement.max(), 1), dtype=np.float32)
