"""Fits the cases of check_revisions.py, and prints a digest of each one's labels as JSON.

It also runs against older commits, so it uses only mvbench's public names.
"""

import hashlib
import json
import sys
from collections.abc import Iterator
from importlib.metadata import distribution
from inspect import signature
from pkgutil import resolve_name

import numpy as np
from scipy import sparse

import mvbench

CLASS_COUNT = 6
SAMPLE_COUNTS = {"small": 200, "large": 1400}
SHORT_TRAINING = {
    "max_steps": 6,
    "stage1": 6,
    "stage2": 6,
    "rounds": 2,
    "round_steps": 3,
    "matching_steps": 3,
    "row_steps": 2,
    "restarts": 2,
}


def build_datasets(sample_count: int) -> dict[str, mvbench.Dataset]:
    """Return datasets whose classes overlap, so that a small change of a method moves a label."""
    rng = np.random.default_rng(0)
    labels = np.arange(sample_count) % CLASS_COUNT
    dense = [
        0.5 * rng.normal(size=(CLASS_COUNT, width))[labels] + rng.normal(size=(sample_count, width))
        for width in (20, 12, 8)
    ]
    counts = rng.poisson(rng.gamma(1, 0.05, size=(CLASS_COUNT, 400))[labels])
    links = np.triu(rng.random((sample_count,) * 2) < 0.02 + 0.04 * (labels[:, None] == labels), 1)
    incomplete = [view.copy() for view in dense]
    for index, view in enumerate(incomplete):
        view[index::7] = np.nan
    views = {
        "dense": dense,
        "sparse": [sparse.csr_array(matrix, dtype=float) for matrix in (counts, links | links.T)],
        "incomplete": incomplete,
    }
    return {name: mvbench.Dataset(name=name, views=views[name], labels=labels) for name in views}


def list_methods() -> list[mvbench.MethodSpec]:
    specs: list[object] = []
    for entry_point in distribution("mvbench").entry_points.select(group="mvbench"):
        entry_point.load().mvbench_register(register=specs.append)
    return [spec for spec in specs if isinstance(spec, mvbench.MethodSpec)]


def generate_cases(spec: mvbench.MethodSpec, case_group: str) -> Iterator[tuple[str, str, str]]:
    """Yield each case's name, method with settings, and dataset. Only `dense` trains in full."""
    parameters = signature(resolve_name(spec.target)).parameters if spec.family == "deep" else {}
    settings = [f"{key}={value}" for key, value in SHORT_TRAINING.items() if key in parameters]
    shortened = ":".join([spec.name, *settings])
    if case_group == "large":
        if spec.max_samples is None:
            yield from ((f"large {name}", shortened, name) for name in ("dense", "sparse"))
        return
    yield "dense", spec.name, "dense"
    yield from ((name, shortened, name) for name in ("sparse", "incomplete"))
    for preset in spec.presets:
        yield f"preset={preset}", f"{shortened}:preset={preset}", "dense"


def compute_digest(method: str, dataset: mvbench.Dataset) -> str:
    [run] = mvbench.compare([method], dataset, seeds=1, debug=True).runs
    if run.status != "ok":
        raise RuntimeError(f"{method} on {dataset.name} ended as {run.status}: {run.error}")
    return hashlib.sha256(run.predicted_labels().tobytes()).hexdigest()


def main() -> None:
    _, case_group, names = sys.argv
    datasets = build_datasets(SAMPLE_COUNTS[case_group])
    results = {
        spec.name: {
            "revision": getattr(spec, "revision", None),
            "labels": {
                case: compute_digest(method, datasets[dataset])
                for case, method, dataset in generate_cases(spec, case_group)
            },
        }
        for spec in list_methods()
        if not names or spec.name in names.split(",")
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
