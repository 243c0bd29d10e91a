"""Reading of stores and packs, and merging of their runs for publication."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from mvbench.errors import InputError
from mvbench.files import PathLike
from mvbench.results.table import Results
from mvbench.store.directory import Store
from mvbench.store.merging import find_superseded_runs, merge_runs
from mvbench.store.names import get_base_name
from mvbench.store.packs import SUFFIX, read_pack
from mvbench.store.record import Run

type ResultsLike = PathLike | Results | list[Any] | tuple[Any, ...]
_MAX_LISTED_GROUPS = 5


@dataclass(frozen=True, kw_only=True)
class StoredRuns:
    """A store's current runs, or all of a pack's."""

    name: str
    runs: Sequence[Run]
    superseded: Sequence[Run] = ()
    corrupt_records: Sequence[str] = ()
    store: Store | None = None
    pack: Path | None = None
    root_directory: Path | None = None
    """The directory that the user passed, or else the pack's parent directory."""

    def select_methods(self, methods: Collection[str]) -> Self:
        """Return a copy with only the runs of `methods`, at any settings."""
        runs, superseded = (
            [run for run in subset if get_base_name(run.method) in methods]
            for subset in (self.runs, self.superseded)
        )
        return replace(self, runs=runs, superseded=superseded)


def read_sources(results: Iterable[ResultsLike]) -> list[StoredRuns]:
    """Read `results`. A file is a pack. A directory may be a store, and contain nested packs."""
    sources = []
    for item in results:
        if isinstance(item, list | tuple):
            sources += read_sources(item)
        elif isinstance(item, Results):
            store = getattr(item, "store", None)
            sources.append(StoredRuns(name="the results", runs=merge_runs(item.runs), store=store))
        else:
            sources += _read_path(Path(item))
    if not sources:
        raise InputError("results is empty. Expected at least one store or pack.")
    return sources


def merge_sources(sources: Sequence[StoredRuns]) -> list[Run]:
    """Return the runs to publish, and log a warning that lists superseded finished runs."""
    # A corrupt record might be a failed run, so omitting it could improve a method's rank.
    if corrupt := [record for source in sources for record in source.corrupt_records]:
        raise InputError(
            f"Corrupt records: {len(corrupt)}. Run their comparison again, or delete them. "
            f"The first is {corrupt[0]}."
        )
    if conflicts := find_pack_conflicts(sources):
        raise InputError(f"{conflicts[0]} Expected one pack for each method in a directory.")
    merged = merge_runs(run for source in sources for run in source.runs if run.is_publishable)
    all_runs = (r for s in sources for r in (*s.runs, *s.superseded) if r.is_publishable)
    warn_superseded(find_superseded_runs(all_runs, merged))
    return merged


def warn_superseded(runs: Sequence[Run]) -> None:
    if runs:
        logging.getLogger("mvbench").warning(
            "Left out %s, which had other code, settings, data or threads than those kept.",
            format_run_counts(runs),
        )


def find_pack_conflicts(sources: Sequence[StoredRuns]) -> list[str]:
    """Return a message for each duplicate pack of a method in one directory tree.

    One such pack could replace the results of the other.
    """
    conflicts, owners = [], dict[tuple[Path | None, str, int], Path]()
    for source in sources:
        if not source.pack:
            continue
        keys = {(get_base_name(run.method), run.protocol) for run in source.runs}
        for method, protocol in sorted(keys):
            owner = owners.setdefault((source.root_directory, method, protocol), source.pack)
            if owner != source.pack:
                conflicts.append(f"{owner} and {source.pack} both hold {method}.")
    return conflicts


def format_run_counts(runs: Sequence[Run]) -> str:
    """Return a summary such as "3 finished runs (2 of cca on cora, 1 of cca on orl)"."""
    counts = Counter(f"{run.method} on {run.dataset}" for run in runs)
    items = [f"{count} of {label}" for label, count in counts.most_common(_MAX_LISTED_GROUPS)]
    text = ", ".join(items) + ", and others" * (len(counts) > _MAX_LISTED_GROUPS)
    return f"{len(runs):,} finished run{'s' * (len(runs) > 1)} ({text})"


def _read_path(path: Path) -> list[StoredRuns]:
    if not path.exists():
        raise InputError(f"Results path '{path}' does not exist.")
    root = path if path.is_dir() else path.parent
    packs = sorted(path.rglob(f"[!.]*{SUFFIX}")) if path.is_dir() else [path]
    sources = [
        StoredRuns(name=str(p), runs=read_pack(p), pack=p, root_directory=root) for p in packs
    ]
    store = Store(path)
    records = store.read_runs()
    current = merge_runs(records)
    superseded = find_superseded_runs(records, current)
    sources.append(
        StoredRuns(
            name=str(path),
            runs=current,
            superseded=superseded,
            corrupt_records=store.read_errors,
            store=store,
        )
    )
    sources = [source for source in sources if source.runs or source.corrupt_records]
    if not sources:
        raise InputError(f"'{path}' contains no results. Expected runs/*.json or *{SUFFIX}.")
    return sources
