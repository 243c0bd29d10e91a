"""Co-regularised spectral clustering, in its pairwise and centroid forms."""

from typing import ClassVar, Literal

import numpy as np
from scipy.sparse.linalg import LinearOperator

from mvbench import Array, Count, Matrix, Views, Weight
from mvbench.toolkit.eigen import compute_dense_eigenpairs, compute_top_eigenpairs
from mvbench.toolkit.kmeans import kmeans
from mvbench.toolkit.locality import reorder_graph
from mvbench.toolkit.prepare import unit_rows
from mvbench_baselines.shared.affinities import PAPER_SETTINGS, AffinityMethod

_EIGEN_TOLERANCE = 3e-3
_LOSS_TOLERANCE = 1e-3


class _Coregularised(AffinityMethod):
    """Base class that maximises Σ_v tr(U_vᵀ N_v U_v) + λ · agreement, one U_v at a time.

    Parameters
    ----------
    coupling : float
        λ, the weight of the agreement between embeddings.
    sweeps : int
        The maximum number of passes over the views' embeddings.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster label of each sample.
    embedding_ : ndarray of shape (n_samples, width)
        The learnt representation of each sample.
    embeddings_ : dict of str to ndarray
        Each view's orthonormal embedding U_v.
    history_ : list of dict
        The loss and its two terms after each sweep.
    """

    coupling: Weight = 0.3
    sweeps: Count = 10

    presets: ClassVar = {"paper": {**PAPER_SETTINGS, "coupling": 0.01}}
    search_space: ClassVar = {
        **AffinityMethod.search_space,
        "coupling": [0.01, 0.03, 0.1, 0.3, 0.5, 1.0],
    }

    def cluster(self, views: Views) -> Array:
        affinities = [reorder_graph(self.compute_affinity(view)) for view in views]
        bases = [self._compute_basis(affinity) for affinity in affinities]
        self.history_: list[dict[str, float]] = []
        for step in range(1, self.sweeps + 1):
            agreement = self.coupling * self.update_bases(affinities, bases)
            fit = sum(
                float(np.sum(basis * (affinity @ basis), dtype=float))
                for affinity, basis in zip(affinities, bases, strict=True)
            )
            loss = -fit - agreement
            self.history_.append({"step": step, "loss": loss, "fit": fit, "agreement": agreement})
            if step > 1 and self.history_[-2]["loss"] - loss <= _LOSS_TOLERANCE * agreement:
                break
        self.embeddings_ = dict(zip(views.names, bases, strict=True))
        self.embedding_ = unit_rows(self.compute_consensus(bases))
        return kmeans(self.embedding_, self.n_clusters, self.rng_).labels

    def update_bases(self, affinities: list[Matrix], bases: list[Array]) -> float:
        """Update each of `bases` once, in place, and return their agreement."""
        raise NotImplementedError

    def compute_consensus(self, bases: list[Array]) -> Array:
        """Return the one embedding of all `bases` that is clustered."""
        raise NotImplementedError

    def _compute_basis(self, operator: Matrix, init: Array | None = None) -> Array:
        _, eigenvectors = compute_top_eigenpairs(
            operator, self.n_clusters, self.rng_, init=init, tolerance=_EIGEN_TOLERANCE
        )
        return eigenvectors

    def _solve_coupled_basis(self, affinity: Matrix, basis: Array, target: Array) -> Array:
        """Return the leading eigenvectors of N + λ T Tᵀ, for `affinity` N and `target` T.

        The matrix is never formed. `basis` initialises the solver.
        """

        def apply_operator(block: Array) -> Array:
            return np.asarray(affinity @ block + target @ (self.coupling * (target.T @ block)))

        operator = LinearOperator(
            affinity.shape, apply_operator, matmat=apply_operator, dtype=affinity.dtype
        )
        return self._compute_basis(operator, init=basis)


class CoPair(_Coregularised):
    """Maximises Σ_v tr(U_vᵀ N_v U_v) + λ Σ_{u<v} ‖U_uᵀ U_v‖² over orthonormal U_v.

    Kumar, Rai and Daumé III, "Co-regularized Multi-view Spectral Clustering", NIPS 2011.

    Parameters
    ----------
    coupling : float
        λ, the weight of the agreement between each pair of views' embeddings.
    labels_from : {"all", "first"}
        Whether the embeddings of all views are clustered, or only that of the first.
    """

    coupling: Weight = 0.03
    labels_from: Literal["all", "first"] = "all"

    presets: ClassVar = {"paper": {**_Coregularised.presets["paper"], "labels_from": "first"}}

    def update_bases(self, affinities: list[Matrix], bases: list[Array]) -> float:
        if len(bases) > 1:
            for v in [*range(1, len(bases)), 0]:
                others = np.hstack(bases[:v] + bases[v + 1 :])
                bases[v] = self._solve_coupled_basis(affinities[v], bases[v], others)
        return sum(_compute_overlap(u, w) for v, u in enumerate(bases) for w in bases[:v])

    def compute_consensus(self, bases: list[Array]) -> Array:
        return np.hstack(bases) if self.labels_from == "all" else bases[0]


class CoCent(_Coregularised):
    """Maximises Σ_v tr(U_vᵀ N_v U_v) + λ Σ_v ‖Ūᵀ U_v‖² over orthonormal U_v and a centroid Ū.

    Kumar, Rai and Daumé III, "Co-regularized Multi-view Spectral Clustering", NIPS 2011.

    Parameters
    ----------
    coupling : float
        λ, the weight of the agreement between each view's embedding and the centroid.
    """

    regularisation: Weight = 0.1

    def update_bases(self, affinities: list[Matrix], bases: list[Array]) -> float:
        centroid = self.compute_consensus(bases)
        for v, affinity in enumerate(affinities):
            bases[v] = self._solve_coupled_basis(affinity, bases[v], centroid)
        return sum(_compute_overlap(centroid, basis) for basis in bases)

    def compute_consensus(self, bases: list[Array]) -> Array:
        concatenated = np.hstack(bases)
        gram = concatenated.T @ concatenated
        eigenvalues, eigenvectors = compute_dense_eigenpairs(gram, self.n_clusters)
        return np.asarray(concatenated @ (eigenvectors / np.sqrt(eigenvalues)))


def _compute_overlap(x: Array, y: Array) -> float:
    return float(np.square(x.T @ y).sum(dtype=float))
