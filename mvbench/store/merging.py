"""Selects one consistent set of runs for each method and dataset, without reading scores."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from mvbench.registry.dependencies import FileChecksums, do_checksums_match
from mvbench.store.keys import compute_digest
from mvbench.store.record import Purpose, Run


def merge_runs(runs: Iterable[Run]) -> list[Run]:
    """Return the runs of the most recently used version, sorted by method, dataset and seed.

    Tuning trials, runs on sorted rows, and runs with another protocol or number of clusters are
    grouped separately, and supersede no other run.
    """
    groups: dict[tuple[str, str, int, str], list[Run]] = defaultdict(list)
    for run in runs:
        purpose_key = "" if run.is_publishable else run.purpose
        groups[run.method, run.dataset, run.protocol, purpose_key].append(run)
    merged = []
    for _, group in sorted(groups.items()):
        # A skipped run, such as for a file that one machine lacked, supersedes no fit.
        attempted = [run for run in group if run.status != "skipped"] or group
        for requested in sorted({get_requested_clusters(run) for run in attempted}):
            matching = [run for run in attempted if get_requested_clusters(run) == requested]
            merged += _select_current_runs(matching)
    return merged


def find_superseded_runs(runs: Iterable[Run], selected: Sequence[Run]) -> list[Run]:
    """Return the successful `runs` that are not in `selected`."""
    keys = {(run.key, run.labels) for run in selected}
    return [run for run in runs if run.status == "ok" and (run.key, run.labels) not in keys]


def get_code_identity(run: Run) -> int | str:
    """Return the declared revision of the run's method or, if it has none, its code checksum."""
    return run.code_checksum if run.revision is None else run.revision


def get_identity_files(run: Run) -> FileChecksums:
    """Return the checksums that identify the run. A revision covers the method's own package."""
    if run.revision is None:
        return run.files
    return {name: value for name, value in run.files.items() if name.startswith(("./", "../"))}


def is_same_version(first: Run, second: Run) -> bool:
    """Return whether two runs have the same code identity, files, settings and data."""
    fields = ("settings", "data_checksum", "mask_per_seed")
    return (
        all(getattr(first, field) == getattr(second, field) for field in fields)
        and get_code_identity(first) == get_code_identity(second)
        and do_checksums_match(get_identity_files(first), get_identity_files(second))
    )


def resolve_purpose(requested: Purpose, stored: Purpose) -> Purpose:
    """Return the purpose with the higher precedence: "comparison" first, and "trial" last."""
    return requested if requested == "comparison" or stored == "trial" else stored


def get_run_key(run: Run) -> tuple[object, ...]:
    """Return the fields that uniquely identify `run` in the result of `merge_runs`."""
    return run.method, run.dataset, run.protocol, get_requested_clusters(run), run.seed


def get_requested_clusters(run: Run) -> str:
    """Return the value of `--clusters` that requests `run`."""
    return "auto" if "estimated-clusters" in run.marks else str(run.clusters)


def _select_current_runs(runs: list[Run]) -> list[Run]:
    """Return the latest version's runs from the environment that has the most seeds.

    Environments differ by device, thread count or library versions.
    """
    by_environment: dict[str, dict[int, Run]] = defaultdict(dict)
    for run in _select_latest_version(runs):
        env = run.environment
        seed_runs = by_environment[compute_digest(env.device, env.threads, env.versions)]
        latest = seed_runs.setdefault(run.seed, run)
        seed_runs[run.seed] = replace(latest, purpose=resolve_purpose(run.purpose, latest.purpose))
    by_seed = max(by_environment.values(), key=len)
    return [by_seed[seed] for seed in sorted(by_seed)]


def _select_latest_version(runs: list[Run]) -> list[Run]:
    """Return the runs that match the last used one in code, settings and data, newest first."""
    latest, *earlier = sorted(runs, key=lambda run: (run.last_used_at, run.failed), reverse=True)
    matches, files = [latest], dict(get_identity_files(latest))
    for run in earlier:
        if is_same_version(run, latest) and do_checksums_match(get_identity_files(run), files):
            matches.append(run)
            files |= get_identity_files(run)
    stale_checksums = _find_contradicted_checksums(matches) - {latest.code_checksum}
    return [run for run in matches if run.code_checksum not in stale_checksums]


def _find_contradicted_checksums(runs: list[Run]) -> set[str]:
    """Return the code checksums whose labels differ from those of a later, equivalent run.

    With an equal seed and environment, the code changed without a new revision. `runs` is sorted
    newest first.
    """
    latest_labels: dict[tuple[int, str], bytes] = {}
    return {
        run.code_checksum
        for run in runs
        if run.status == "ok"
        and latest_labels.setdefault((run.seed, compute_digest(run.environment)), run.labels)
        != run.labels
    }
