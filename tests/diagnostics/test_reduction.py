"""Large sparse views are reduced once for `cluster`."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

import mvbench
from mvbench.diagnostics import reduction
from mvbench.protocol.metrics import compute_scores
from mvbench.toolkit.prepare import prepare


def make_counts(level):
    rng, types = np.random.default_rng(0), np.arange(400) % 4
    rates = level * np.where(rng.random((4, 300)) < 0.1, 12, 1)
    return sparse.csr_array(rng.poisson(rates[types]), dtype=np.float32), types


@pytest.mark.parametrize("level", [0.02, 0.2])
def test_distances_match_exact_pca_for_any_job_count(monkeypatch, level):
    monkeypatch.setattr(reduction, "_VALUES_PER_BLOCK", 1000)
    monkeypatch.setattr(reduction, "_VALUES_PER_COLUMN", 1)
    (counts, _), present = make_counts(level), np.arange(400) >= 20
    before = counts.copy()
    actual = reduction.compute_components(counts, "counts", present, n_jobs=2)
    prepared = sparse.csr_array(prepare(mvbench.Views.of([counts[present]], kinds=["counts"]))[0])
    exact = PCA(actual.shape[1], svd_solver="full").fit_transform(prepared.toarray())
    assert np.corrcoef(pdist(actual[present]), pdist(exact))[0, 1] > 0.97
    assert actual[present].std(axis=0).max() < 2 * actual[present].std(axis=0).min()
    assert not actual[~present].any() and not (counts != before).nnz
    assert np.array_equal(actual, reduction.compute_components(counts, "counts", present, n_jobs=1))


def test_only_the_default_method_gets_reduced_views(monkeypatch):
    for limit in ("_MIN_ROWS", "_MIN_COLUMNS", "_MIN_VALUES"):
        monkeypatch.setattr(reduction, limit, 100)
    counts, types = make_counts(0.04)
    data = mvbench.Dataset(views=[counts], features={"view1": [f"g{g}" for g in range(300)]})
    result = mvbench.cluster(data, 4, debug=True)
    assert (
        "principal components" in result.notes[0]
        and compute_scores(types, result.labels)["acc"] > 0.95
    )
    assert result.report.markers["feature"].str.startswith("g").all()
    assert mvbench.cluster(data, 4, method="kmeans-concat", debug=True).notes == []
