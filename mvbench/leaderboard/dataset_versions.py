"""Separation of runs that share a dataset name but differ in data or number of clusters."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from mvbench.leaderboard.entries import ClassCounts
from mvbench.store.merging import get_requested_clusters
from mvbench.store.record import Run

type _DataKey = tuple[str, bool]
"""A run's `data_checksum` and `mask_per_seed`."""


@dataclass(frozen=True)
class DatasetVersion:
    """A dataset with one checksum and cluster count. `suffix` is empty for its main version."""

    dataset: str
    is_estimated: bool = False
    suffix: str = ""

    @property
    def name(self) -> str:
        return self.dataset + " (clusters estimated)" * self.is_estimated + self.suffix


def assign_versions(runs: Sequence[Run], class_counts: ClassCounts) -> list[DatasetVersion]:
    """Return the dataset version of each of the merged `runs`.

    The main version is the one with a cluster for each class. Ties go to the version with the most
    methods, and then to the newest.
    """
    keys = [(run.method, run.dataset, get_requested_clusters(run)) for run in runs]
    # A failed run gets the version of the other seeds in its group, whatever its own checksum.
    checksums = {
        key: (run.data_checksum, run.mask_per_seed)
        for key, run in sorted(zip(keys, runs, strict=True), key=lambda p: p[1].status == "ok")
    }
    versions = [(key[1], key[2], checksums[key]) for key in keys]
    ok_runs: dict[tuple[str, str, _DataKey], list[Run]] = defaultdict(list)
    for version, run in zip(versions, runs, strict=True):
        if run.status == "ok":
            ok_runs[version].append(run)

    def get_priority(version: tuple[str, str, _DataKey]) -> tuple[bool, int, float]:
        matches_classes = version[1] == str(class_counts.get(version[0]))
        methods = {run.method for run in ok_runs[version]}
        return matches_classes, len(methods), max(run.finished for run in ok_runs[version])

    by_priority = sorted(ok_runs, key=get_priority)
    main = {(name, clusters == "auto"): (clusters, key) for name, clusters, key in by_priority}

    def make_version(name: str, clusters: str, data_key: _DataKey) -> DatasetVersion:
        main_clusters, main_key = main.get((name, clusters == "auto"), (clusters, data_key))
        (checksum, mask_per_seed), (main_checksum, _) = data_key, main_key
        suffix = "" if clusters in (main_clusters, "None") else f" ({clusters} clusters)"
        if checksum not in (main_checksum, ""):
            suffix += f" (data {checksum[:12]})"
        if checksum and mask_per_seed != main_key[1]:
            suffix += " (a mask for each seed)" if mask_per_seed else " (one mask)"
        return DatasetVersion(name, clusters == "auto", suffix)

    return [make_version(*triple) for triple in versions]


def apply_version_names(runs: Sequence[Run], versions: Sequence[DatasetVersion]) -> list[Run]:
    """Return `runs` with each dataset renamed to its entry in `versions`.

    A method that ran only on another version gets skipped runs on the main version.
    """
    renamed = [replace(run, dataset=v.name) for run, v in zip(runs, versions, strict=True)]
    present = {(run.method, run.dataset) for run in renamed}
    skips = []
    for run, version in zip(runs, versions, strict=True):
        main = DatasetVersion(version.dataset, version.is_estimated).name
        if (run.method, main) not in present:
            reason = f"It ran on {version.name}, which differs from the other methods' data."
            skip = Run(
                method=run.method, dataset=main, seed=run.seed, status="skipped", error=reason
            )
            skips.append(replace(skip, purpose=run.purpose, protocol=run.protocol))
    return renamed + skips
