"""`cluster` reports data without structure. tests/benchmarks measures the error rates."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_moons

import mvbench
from mvbench.diagnostics.structure import has_structure

N = 200


def make_correlated(rng, factors=2):
    latent = rng.normal(size=(N, factors))
    return [latent @ rng.normal(size=(factors, w)) + 0.3 * rng.normal(size=(N, w)) for w in (9, 25)]


def mask_rows(views):
    views[0][:40] = views[1][-40:] = np.nan
    return views


def make_counts(rng, level):
    return rng.poisson(level * rng.lognormal(size=400) * rng.lognormal(0, 0.4, (N, 1)))


BLOBS = {
    "noise": lambda rng: [rng.normal(size=(N, 20)), rng.normal(size=(N, 300))],
    "uniform": lambda rng: [rng.random((N, 2)), rng.random((N, 3))],
    "elongated": lambda rng: make_correlated(rng, factors=1),
    "correlated": make_correlated,
    "skewed": lambda rng: [np.exp(view / 2) for view in make_correlated(rng)],
    "heavy tails": lambda rng: [
        np.hstack(make_correlated(rng)) / np.sqrt(rng.chisquare(3, (N, 1)))
    ],
    "missing views": lambda rng: mask_rows(make_correlated(rng)),
    "counts": lambda rng: [make_counts(rng, 3), sparse.csr_array(make_counts(rng, 0.03))],
    "constant": lambda rng: [np.ones((N, 3)), sparse.csr_array((N, 50))],
}


def make_clusters(rng, n_clusters, separation, size=N):
    labels = np.arange(size) % n_clusters
    axes = np.linalg.qr(rng.normal(size=(20, 20)))[0]
    return separation / 2**0.5 * axes[labels] + rng.normal(size=(size, 20))


def make_documents(rng):
    topics = 0.02 + 0.4 * (rng.random((2, 400)) < 0.05)
    return sparse.csr_array(rng.poisson(topics[np.arange(N) % 2]))


CLUSTERS = {
    "two overlapping": lambda rng: [make_clusters(rng, 2, 4), make_clusters(rng, 2, 4)],
    "eight": lambda rng: [make_clusters(rng, 8, 5), make_clusters(rng, 8, 5)],
    "in one view of two": lambda rng: [rng.normal(size=(N, 300)), make_clusters(rng, 3, 6)],
    "few samples": lambda rng: [make_clusters(rng, 3, 20, size=18)],
    "rare cluster": lambda rng: [rng.normal(size=(4000, 20)) + 3 * (np.arange(4000) < 40)[:, None]],
    "curved": lambda rng: [make_moons(N, noise=0.05, random_state=0)[0]],
    "sparse": lambda rng: [make_documents(rng)],
    "missing views": lambda rng: mask_rows([make_clusters(rng, 3, 5), make_clusters(rng, 3, 5)]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1, 1e200])
@pytest.mark.parametrize("name", BLOBS)
def test_one_blob_has_no_structure(name, scale):
    views = BLOBS[name](np.random.default_rng(0))
    assert not has_structure(mvbench.Views.of([scale * views[0], *views[1:]]))


@pytest.mark.parametrize("name", CLUSTERS)
def test_clusters_are_found(name):
    assert has_structure(mvbench.Views.of(CLUSTERS[name](np.random.default_rng(0))))


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["3sources", "wikipedia", "yale", "cornell"])
def test_structure_is_detected_in_hard_datasets(name):
    assert has_structure(mvbench.load_dataset(name).views)


def test_every_output_reports_absence_of_structure(cli):
    np.savez("blob.npz", *make_correlated(np.random.default_rng(0), factors=1))
    command = ["cluster", "blob.npz", "--method", "cca", "--debug"]
    result = cli(*command, "--labels-out", "out.csv", "--report", "page.html")
    assert "no real structure" in result.stdout.splitlines()[0]
    assert "no real structure" in Path("page.html").read_text()
    assert pd.read_csv("out.csv")["confidence"].max() <= 0.5
    command += ["--clusters", 2, "--labels-out", "out.csv", "--format", "json"]
    output = json.loads(cli(*command).stdout)
    assert output["has_structure"] is False and "No real structure" in output["cautions"][0]
