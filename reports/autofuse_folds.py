"""Fit the weights of autofuse's criterion, and cross-validate them by data source.

    python reports/autofuse_folds.py      # about 20 minutes of CPU time

The problems are the development datasets, and random subsets of them. Each source is scored with
weights that were fitted on all other sources. The last line of output has the weights fitted on
every source, which belong in plugins/mvbench_autofuse/criterion.py.
"""

import argparse
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import softmax
from threadpoolctl import threadpool_limits

import mvbench
from mvbench import Array, Dataset, Views
from mvbench.protocol.fitting import draw_row_order
from mvbench.protocol.metrics import compute_scores
from mvbench.toolkit.prepare import prepare
from mvbench_autofuse.candidates import propose_candidates
from mvbench_autofuse.criterion import CriterionTerms, compute_criterion_terms
from mvbench_autofuse.ensemble import ViewEnsemble
from mvbench_autofuse.method import fuse_views

BASELINES = ["cca", "dgf", "fastmice", "multidmf", "linear-start"]
DATASETS_BY_SOURCE = {
    "bbc": ["3sources", "bbc2012", "bbcsport", "bbc4view"],
    "digits": ["handwritten", "handwritten-2v", "mnist-usps"],
    "webkb": ["webkb", "cornell"],
}
_MAX_ROWS = 800
_MIN_CLASS_SIZE = 8
# These give the terms a similar spread among candidates, so that one ridge penalty suits all.
_SCALES = np.array(CriterionTerms(1, 1, 1, 0.2, 0.02, 1))
_INVERSE_TEMPERATURE = 100
_RIDGE = 2e-3


class Problem(NamedTuple):
    """A full dataset in the row order of `seed`, or the subset of it that `seed` draws."""

    dataset: str
    seed: int
    is_full: bool

    def load_data(self) -> tuple[Views, Array]:
        """Return the prepared views, and the classes numbered from 0."""
        dataset = mvbench.load_dataset(self.dataset)
        dataset = dataset.take(draw_row_order(dataset.views.n_samples, self.seed))
        views, classes = dataset.views, np.asarray(dataset.classes)
        if not self.is_full:
            rng = np.random.default_rng([crc32(self.dataset.encode()), self.seed])
            views, classes = sample_subset(dataset, rng, imbalanced=self.seed % 2 == 1)
        return prepare(views), np.unique(classes, return_inverse=True)[1]


def get_source(dataset: str) -> str:
    sources = (source for source, names in DATASETS_BY_SOURCE.items() if dataset in names)
    return next(sources, dataset)


def sample_subset(
    dataset: Dataset, rng: np.random.Generator, imbalanced: bool
) -> tuple[Views, Array]:
    """Return the views and classes of at least a third of the classes, in at least two views.

    With `imbalanced`, each class is subsampled at a random rate.
    """
    views, classes = dataset.views, np.asarray(dataset.classes)
    sizes = np.bincount(classes)
    n_classes = rng.integers(max(len(sizes) // 3, 2), max(len(sizes), 3))
    fractions = rng.uniform(0.25, 1, len(sizes)) if imbalanced else np.ones(len(sizes))
    fractions[rng.permutation(len(sizes))[n_classes:]] = 0
    # A subsample of a graph would keep few of its edges.
    if "graph" not in views.kinds:
        fractions *= min(_MAX_ROWS / (fractions @ sizes), 1)
    fractions = np.where(fractions > 0, np.maximum(fractions, _MIN_CLASS_SIZE / sizes), 0)
    rows = np.flatnonzero(rng.random(len(classes)) < fractions[classes])
    names = rng.permutation(views.names)[: rng.integers(2, len(views) + 1)]
    return views.select_views(list(names)).take(rows), classes[rows]


class CandidateScores(NamedTuple):
    """Arrays whose first two axes are (n_problems, n_candidates)."""

    terms: Array
    precedence: Array
    """What autofuse ranks by before `terms`: the full number of clusters, then a large eigengap."""
    accuracy: Array
    """The ACC of each candidate after refinement by `ViewEnsemble`."""

    def select_problems(self, problems: Array) -> CandidateScores:
        return CandidateScores(*(array[problems] for array in self))

    def compute_accuracy(self, weights: Array) -> Array:
        best = (self.terms @ weights + self.precedence).argmax(axis=1)
        return self.accuracy[np.arange(len(best)), best]


def evaluate_candidates(
    views: Views, classes: Array, seed: int
) -> tuple[Array, Array, list[float]]:
    n_clusters, rng = classes.max() + 1, np.random.default_rng(seed)
    fusion = fuse_views(views, n_clusters, rng)
    by_name, eigenvalue = propose_candidates(fusion, n_clusters, rng)
    candidates = list(by_name.values())
    terms, is_separated = compute_criterion_terms(fusion, candidates, n_clusters, eigenvalue)
    partitions = [candidate.labels for candidate in candidates]
    n_missing = n_clusters - 1 - np.max(partitions, axis=1)
    refined = (ViewEnsemble(fusion, labels).labels for labels in partitions)
    accuracy = [compute_scores(classes, labels)["acc"] for labels in refined]
    return terms, is_separated - 10 * n_missing, accuracy


def fit_weights(scores: CandidateScores, is_full: Array) -> Array:
    """Return the weights that maximise the expected ACC under a softmax of the criterion.

    That objective is smooth, whereas the ACC of the top candidate depends on a few near ties. Full
    datasets and subsets have equal total weight. The result is scaled so that the weights of the
    two mutual information terms sum to 1.
    """
    problem_weights = np.where(is_full, 1 / is_full.sum(), 1 / (~is_full).sum())
    terms = scores.terms * _SCALES

    def compute_loss(weights: Array) -> float:
        logits = _INVERSE_TEMPERATURE * (terms @ weights + scores.precedence)
        expected_accuracy = (softmax(logits, axis=1) * scores.accuracy).sum(axis=1)
        return _RIDGE * weights @ weights - problem_weights @ expected_accuracy

    weights = minimize(compute_loss, np.zeros(len(_SCALES)), method="L-BFGS-B").x * _SCALES
    return weights / weights[:2].sum()


def cross_validate_weights(scores: CandidateScores, is_full: Array, sources: Array) -> Array:
    """Return each problem's ACC with the weights that are fitted on the other `sources`."""
    accuracy = np.empty(len(sources))
    for source in np.unique(sources):
        is_test = sources == source
        weights = fit_weights(scores.select_problems(~is_test), is_full[~is_test])
        accuracy[is_test] = scores.select_problems(is_test).compute_accuracy(weights)
    return accuracy


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=5, help="runs on each full dataset")
    parser.add_argument("--parts", type=int, default=6, help="random subsets of each dataset")
    parser.add_argument("--out", default="mvbench-results", help="the store of the baselines' runs")
    arguments = parser.parse_args()
    names = mvbench.info("development")["datasets"]
    problems = [Problem(name, seed, True) for name in names for seed in range(arguments.seeds)]
    problems += [Problem(name, seed, False) for name in names for seed in range(arguments.parts)]
    with threadpool_limits(1):
        rows = [evaluate_candidates(*problem.load_data(), problem.seed) for problem in problems]
    candidate_scores = CandidateScores(*map(np.array, zip(*rows, strict=True)))
    scores = pd.DataFrame(problems)
    is_full, sources = scores["is_full"].to_numpy(), scores["dataset"].map(get_source).to_numpy()
    weights = fit_weights(candidate_scores, is_full)
    scores["source left out"] = 100 * cross_validate_weights(candidate_scores, is_full, sources)
    scores["fitted on all"] = 100 * candidate_scores.compute_accuracy(weights)
    scores["best by labels"] = 100 * candidate_scores.accuracy.max(axis=1)

    baselines = mvbench.compare(BASELINES, names, seeds=arguments.seeds, out=arguments.out)
    table = 100 * baselines.to_frame().pivot_table("acc", "dataset", "method")
    table.insert(0, "autofuse", scores[is_full].groupby("dataset")["source left out"].mean())
    summary = {"mean": table.mean(), "mean rank": table.rank(axis=1, ascending=False).mean()}
    print(pd.concat([table, pd.DataFrame(summary).T]).round(2).to_string(), end="\n\n")
    print(scores.drop(columns=["dataset", "seed"]).groupby("is_full").mean().round(2), end="\n\n")
    print(CriterionTerms(*weights.round(3).tolist()))


if __name__ == "__main__":
    main()
