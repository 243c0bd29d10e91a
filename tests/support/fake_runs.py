"""Fake runs, whose labels are the true classes with a fraction corrupted, scored as usual."""

from functools import cache

import msgspec
import numpy as np

from mvbench import load_dataset
from mvbench.protocol.metrics import compute_scores
from mvbench.store.keys import assign_key
from mvbench.store.record import Environment, Run, compress_labels

SPECIAL_NAMES = ("<script>", "a_b & 50%", "x|y", "[bold]", "=1+1")
load_cached = cache(load_dataset)


def make_dataset_names(count, samples=60):
    return [f"synthetic:samples={samples}:seed={seed}" for seed in range(count)]


def make_fake_runs(method, dataset, /, accuracy=0.8, seeds=3, **fields):
    """Return one run per seed, in which about the fraction `accuracy` of labels is uncorrupted."""
    data = load_cached(dataset) if isinstance(dataset, str) else dataset
    runs = []
    for seed in range(seeds) if isinstance(seeds, int) else seeds:
        rng = np.random.default_rng([seed, *f"{method}{data.name}".encode()])
        is_corrupted = rng.random(len(data.classes)) > accuracy
        labels = np.where(is_corrupted, rng.permutation(data.classes), data.classes)
        defaults = {
            "method": method,
            "dataset": data.name,
            "seed": seed,
            "status": "ok",
            "metrics": compute_scores(data.classes, labels),
            "labels": compress_labels(labels),
            "clusters": data.n_classes,
            "data_checksum": data.checksum,
            "code_checksum": "first",
            "environment": Environment(hardware="Bench"),
            "finished": 1.0,
            **dict.fromkeys(("fit_seconds", "cpu_seconds", "peak_memory_mb"), 1.0),
        }
        runs.append(assign_key(Run(**defaults | fields)))
    return runs


def make_failed_run(run, **fields):
    defaults = {"status": "failed", "error": "It broke.", "metrics": {}, "labels": b""}
    return msgspec.structs.replace(run, **defaults | fields)


def write_store(runs, directory):
    (directory / "runs").mkdir(parents=True, exist_ok=True)
    for run in runs:
        (directory / "runs" / f"{run.key}.json").write_bytes(msgspec.json.encode(run))
    return directory
