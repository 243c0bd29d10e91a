"""The label-free criterion by which autofuse selects a candidate partition."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from mvbench import Array
from mvbench.toolkit import communities
from mvbench.toolkit.fusion import ViewFusion
from mvbench_autofuse.candidates import Candidate
from mvbench_autofuse.view_classifiers import LinearViewClassifier

_MIN_EIGENGAP = 3
_CONDUCTANCE_OFFSET = 0.001


class CriterionTerms(NamedTuple):
    """The terms of the criterion. Information and entropy are in units of log k."""

    neighbour_info: float
    """The mutual information between the clusters at the two ends of an edge of the mean graph."""
    cross_view_info: float
    """The mutual information between the linear predictions of two views for one sample."""
    entropy: float
    """Without this penalty, splitting a large cluster would score above finding a small one."""
    consensus: float
    """The mean fraction of samples on which the candidate agrees with each candidate."""
    co_trained: float
    """1 or 0. A graph cut can overfit noisy edges, and is then scored on those same edges."""
    co_trained_by_size: float
    """`co_trained` divided by the mean cluster size, as noisy edges matter more in small ones."""


# Fitted with labels on the development suite, by reports/autofuse_folds.py.
WEIGHTS = CriterionTerms(0.58, 0.42, -0.201, 0.068, 0.006, 0.364)


def compute_criterion_terms(
    fusion: ViewFusion, candidates: Sequence[Candidate], n_clusters: int, next_eigenvalue: float
) -> tuple[Array, Array]:
    """Return a row of `CriterionTerms` for each candidate, and whether it is well separated.

    A candidate is well separated if the conductance of each cluster is far below `next_eigenvalue`,
    the first Laplacian eigenvalue after `n_clusters`. No other partition then has a comparable cut.
    """
    classifiers = [LinearViewClassifier(code) for code in fusion.codes]
    consensus = _compute_consensus(candidates, n_clusters)
    rows, conductances, log_k = [], [], np.log(max(n_clusters, 2))
    for index, candidate in enumerate(candidates):
        one_hot = communities.encode_one_hot(candidate.labels, n_clusters)
        joint = mixing = communities.compute_mixing_matrix(one_hot, fusion.graph @ one_hot)
        if len(classifiers) > 1:
            joint = _compute_cross_view_joint(classifiers, fusion.weights, one_hot)
        terms = CriterionTerms(
            neighbour_info=communities.compute_mutual_info(mixing) / log_k,
            cross_view_info=communities.compute_mutual_info(joint) / log_k,
            entropy=communities.compute_entropy(mixing.sum(axis=1)) / log_k,
            consensus=consensus[index],
            co_trained=candidate.is_co_trained,
            co_trained_by_size=candidate.is_co_trained * n_clusters / len(one_hot),
        )
        rows.append(terms)
        conductances.append(communities.compute_max_conductance(mixing))
    is_separated = _MIN_EIGENGAP * (np.array(conductances) + _CONDUCTANCE_OFFSET) < next_eigenvalue
    return np.array(rows), is_separated


def _compute_cross_view_joint(
    classifiers: list[LinearViewClassifier], weights: Array, one_hot: Array
) -> Array:
    """Return the joint distribution of the clusters that two views predict for a sample."""
    pairs = zip(classifiers, weights, strict=True)
    predictions = [weight * classifier.fit_predict_proba(one_hot) for classifier, weight in pairs]
    total = sum(predictions)
    other_views = [total - term for term in predictions]
    return communities.compute_mixing_matrix(np.vstack(predictions), np.vstack(other_views))


def _compute_consensus(candidates: Sequence[Candidate], n_clusters: int) -> Array:
    agreement = np.eye(len(candidates))
    for i, j in combinations(range(len(candidates)), 2):
        pairs = candidates[i].labels * n_clusters + candidates[j].labels
        joint = np.bincount(pairs, minlength=n_clusters**2).reshape(n_clusters, -1) / len(pairs)
        agreement[i, j] = agreement[j, i] = joint[linear_sum_assignment(joint, maximize=True)].sum()
    return np.asarray(agreement.mean(axis=1))
