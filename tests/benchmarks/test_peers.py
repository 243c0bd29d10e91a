"""Our methods beside their peers: the same shuffled, prepared input, one thread, one run.

The peers live in `.venv-peers` and `.venv-omics`, which `make peers` builds. Each row's
`extra_info` holds the CPU time and ACC of both sides.
"""

import json
import subprocess
import time
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

import mvbench
from mvbench.data.matrix import dense
from mvbench.protocol.metrics import compute_scores
from mvbench.registry.methods import find_method
from mvbench.toolkit.prepare import prepare

BENCHMARK_DIRECTORY = Path(__file__).parent
SEED = 0

# Our method, the peer's function in run_peer.py, and the dataset.
PEER_CASES = [
    ("co-pair", "mvlearn_coregularised", "handwritten-2v"),
    ("co-pair", "mvlearn_coregularised", "cora"),
    ("co-pair", "mvlearn_coregularised", "bdgp"),
    ("cca", "mvlearn_gcca", "cora"),
    ("cca", "mvlearn_gcca", "bdgp"),
    ("dgf", "polyclustx_dgf", "handwritten-2v"),
    ("kmeans-concat", "sklearn_kmeans", "mnist-usps"),
    ("spectral-single", "sklearn_spectral", "handwritten:views=pix"),
    ("mflvc", "polyclustx_mflvc", "handwritten-2v"),
    ("autofuse", "imml_nemo", "handwritten:missing=0.5"),
    ("cca", "mvlearn_gcca", "synthetic:samples=20000:width=300"),
    # The most accurate peer that we have found on each set.
    ("autofuse", "imml_nemo", "handwritten-2v"),
    ("autofuse", "imml_eeimvc", "cora"),
    ("autofuse", "imml_eeimvc", "bdgp"),
    ("autofuse", "polyclustx_kmeans", "mnist-usps"),
]
# Then whether the labels must agree. snfpy normalises its networks otherwise than SNFtool 2.3.1 and
# ends with k-means, which shows where the clusters are unclear.
SAME_METHOD_CASES = [
    *(("snf", "snfpy", name, True) for name in ("msrc-v1", "yale", "snareseq", "handwritten-2v")),
    *(("snf", "snfpy", name, False) for name in ("prokaryotic", "patchseq")),
    *(
        ("nemo", "imml_nemo", name, True)
        for name in ("msrc-v1", "snareseq", "patchseq", "handwritten-2v", "handwritten:missing=0.5")
    ),
]
OMICS_DATASETS = ["patchseq", "snareseq", "bdgp", "prokaryotic", "proteinfold"]


def fit_peer(peer, views, n_clusters, directory, environment=".venv-peers"):
    python = BENCHMARK_DIRECTORY.parents[1] / environment / "bin" / "python"
    if not python.exists():
        pytest.skip(f"there is no {environment}: run `make peers`")
    pairs = zip(views, views.present.T, strict=True)
    np.savez(
        directory / "views.npz", *(np.where(mask[:, None], dense(v), np.nan) for v, mask in pairs)
    )
    arguments = [BENCHMARK_DIRECTORY / "run_peer.py", peer, directory, str(n_clusters), str(SEED)]
    # The thread limits that conftest.py puts in the environment hold there too.
    subprocess.run([python, *arguments], check=True)
    return json.loads((directory / "result.json").read_text())


def load_shuffled(name):
    try:
        dataset = mvbench.load_dataset(name)
    except mvbench.DataUnavailable as error:
        pytest.skip(str(error))
    return dataset.take(np.random.default_rng(SEED).permutation(dataset.views.n_samples))


def compare_with_peer(method, peer, name, benchmark, directory, prepare=prepare, **settings):
    dataset = load_shuffled(name)
    views, true_labels = prepare(dataset.views), dataset.classes
    peer_result = fit_peer(peer, views, dataset.n_classes, directory)

    estimator = find_method(method).target.load_class()
    model = estimator(
        n_clusters=dataset.n_classes, random_state=SEED, preprocess="none", **settings
    )
    start_time = time.process_time()
    labels = benchmark.pedantic(model.fit_predict, (views,))
    cpu_seconds = time.process_time() - start_time
    benchmark.extra_info.update(
        cpu_seconds=cpu_seconds,
        acc=compute_scores(true_labels, labels)["acc"],
        peer_cpu_seconds=peer_result["cpu_seconds"],
        peer_acc=compute_scores(true_labels, np.array(peer_result["labels"]))["acc"],
        speed_ratio=peer_result["cpu_seconds"] / cpu_seconds,
        ari_with_peer=compute_scores(np.array(peer_result["labels"]), labels)["ari"],
    )
    return labels, dataset


@pytest.mark.parametrize(("method", "peer", "name"), PEER_CASES)
def test_method_versus_peer(method, peer, name, benchmark, tmp_path):
    labels, dataset = compare_with_peer(method, peer, name, benchmark, tmp_path)
    assert len(set(labels)) == dataset.n_classes


def standardise_views(views):
    pairs = zip(views, views.present.T, strict=True)
    scaled = (StandardScaler().fit(dense(v[mask])).transform(dense(v)) for v, mask in pairs)
    return mvbench.Views.of(scaled, present=views.present)


@pytest.mark.parametrize(("method", "peer", "name", "agrees"), SAME_METHOD_CASES)
def test_preset_versus_another_implementation(method, peer, name, agrees, benchmark, tmp_path):
    compare_with_peer(method, peer, name, benchmark, tmp_path, standardise_views, preset="paper")
    info = benchmark.extra_info
    assert info["ari_with_peer"] >= 0.9 or not agrees
    assert info["speed_ratio"] >= 2 or info["peer_cpu_seconds"] < 1


def preprocess_omics(views):
    """Scale counts to a common total and take logarithms, as the tools' guides advise."""

    def log_normalise(counts):
        totals = np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return np.log1p(counts / totals * np.median(totals))

    def is_counts(view):
        return view.min() >= 0 and not (view % 1).any()

    raw = map(dense, views)
    return standardise_views(
        views.replace_matrices(log_normalise(v) if is_counts(v) else v for v in raw)
    )


@pytest.mark.parametrize("peer", ["snfpy", "muon_wnn", "mofapy2"])
def test_autofuse_versus_multi_omics_tool(peer, benchmark, tmp_path):
    """Our time includes the preparation, and theirs does not."""

    def evaluate_dataset(dataset):
        peer_views = preprocess_omics(dataset.views)
        peer_result = fit_peer(peer, peer_views, dataset.n_classes, tmp_path, ".venv-omics")
        model = find_method("autofuse").target.load_class()(dataset.n_classes, random_state=SEED)
        start_time = time.process_time()
        labels = model.fit_predict(dataset.views)
        return {
            "cpu_seconds": time.process_time() - start_time,
            "peer_cpu_seconds": peer_result["cpu_seconds"],
            "acc": compute_scores(dataset.classes, labels)["acc"],
            "peer_acc": compute_scores(dataset.classes, np.array(peer_result["labels"]))["acc"],
        }

    rows = benchmark.pedantic(
        lambda: [evaluate_dataset(load_shuffled(name)) for name in OMICS_DATASETS]
    )
    for name, metrics in zip(OMICS_DATASETS, rows, strict=True):
        benchmark.extra_info.update({f"{name} {key}": value for key, value in metrics.items()})
    assert fmean(r["acc"] for r in rows) >= fmean(r["peer_acc"] for r in rows)
    assert all(
        r["peer_cpu_seconds"] >= 2 * r["cpu_seconds"] for r in rows if r["peer_cpu_seconds"] > 1
    )
