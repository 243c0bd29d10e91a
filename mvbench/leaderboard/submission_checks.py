"""Checks of stores and packs as a whole, against selective or conflicting results."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from mvbench.leaderboard import entries
from mvbench.leaderboard.stored_runs import StoredRuns, find_pack_conflicts
from mvbench.store.merging import get_requested_clusters, get_run_key, merge_runs
from mvbench.store.names import get_base_name
from mvbench.store.record import Run


def find_errors(sources: Sequence[StoredRuns], class_counts: entries.ClassCounts) -> list[str]:
    """Return the errors in `sources`, each of which fails a verification."""
    errors = [f"A record is corrupt. {record}" for s in sources for record in s.corrupt_records]
    for source in sources:
        errors += _find_seed_errors(source)
        methods = sorted({get_base_name(run.method) for run in source.runs})
        if source.pack and len(methods) > 1:
            errors.append(f"{source.pack} holds more than one method: {', '.join(methods)}.")
    errors += find_pack_conflicts(sources) or _find_conflicting_runs(sources)
    merged = merge_runs(run for source in sources for run in source.runs)
    for entry in find_entries(merged, class_counts):
        if not entry.missing_runs and (mismatch := entries.find_version_mismatch(entry.runs)):
            errors.append(f"{entry.method} is not one entry on {entry.suite}: {mismatch}.")
    return errors


def find_unranked_reasons(
    sources: Sequence[StoredRuns], class_counts: entries.ClassCounts
) -> list[str]:
    """Return the reasons why runs that may be valid, and seem meant for ranking, are unranked."""
    reasons = []
    for source in sources:
        eligible = [run for run in source.runs if entries.is_eligible(run, class_counts)]
        # A pack that also has other datasets is a user's comparison, not a submission.
        if source.pack and eligible and all(entries.find_suite(run.dataset) for run in eligible):
            suite_entries = find_entries(eligible, class_counts)
            if all(entry.missing_runs for entry in suite_entries):
                no_entry = "it has neither default settings nor exactly one complete variant"
                reason = suite_entries[0].missing_runs if suite_entries else no_entry
                reasons.append(f"{source.pack} is not ranked in any suite: {reason}.")
    groups: dict[tuple[str, int, str | None], list[Run]] = defaultdict(list)
    for run in merge_runs(run for source in sources for run in source.runs):
        if entries.is_eligible(run, class_counts):
            groups[run.method, run.protocol, entries.find_suite(run.dataset)].append(run)
    for (method, *_), runs in groups.items():
        if mismatch := entries.find_version_mismatch(runs):
            reasons.append(f"{method} is not ranked: {mismatch}.")
    return reasons


def find_entries(
    runs: Sequence[Run], class_counts: entries.ClassCounts
) -> list[entries.SuiteEntry]:
    """Return the entries among `runs` for each protocol version and ranked suite."""
    return [
        entry
        for protocol in sorted({run.protocol for run in runs})
        for suite in entries.get_ranked_suites()
        for entry in entries.select_entries(
            suite, (run for run in runs if run.protocol == protocol), class_counts
        )
    ]


def _find_seed_errors(source: StoredRuns) -> Iterator[str]:
    """Yield an error for each group whose seeds are not exactly 0 to N-1.

    A method must have the same number of seeds on each dataset, up to five. A study is never
    ranked, so it may have fewer.
    """
    seeds_by_key: dict[tuple[str, int, str, str], Counter[int]] = defaultdict(Counter)
    n_seeds: Counter[tuple[str, int]] = Counter()
    compared_keys = set()
    for run in source.runs:
        if run.status != "skipped" and run.is_publishable:
            key = run.method, run.protocol, run.dataset, get_requested_clusters(run)
            seeds_by_key[key][run.seed] += 1
            if run.purpose != "study":
                compared_keys.add(key)
            n_seeds[run.method, run.protocol] = max(n_seeds[run.method, run.protocol], run.seed + 1)
    for key, seeds in seeds_by_key.items():
        method, protocol, dataset, _ = key
        min_count = min(n_seeds[method, protocol], len(entries.SEEDS))
        n = max(min_count if key in compared_keys else 1, max(seeds) + 1)
        if len(seeds) != n or seeds.total() != n or min(seeds) != 0:
            actual = ", ".join(map(str, sorted(seeds.elements())))
            yield f"{source.name}: {method} on {dataset} has the seeds {actual}, not 0 to {n - 1}."


def _find_conflicting_runs(sources: Sequence[StoredRuns]) -> list[str]:
    """Return a message wherever a pack and another source have different labels for one run.

    Either could replace the other when they are merged.
    """
    first_seen: dict[tuple[object, ...], tuple[StoredRuns, Run]] = {}
    messages = []
    for source in sources:
        for run in (run for run in source.runs if run.status != "skipped"):
            owner, other = first_seen.setdefault(get_run_key(run), (source, run))
            if owner is not source and (owner.pack or source.pack) and other.labels != run.labels:
                names = f"{owner.name} and {source.name}"
                messages.append(f"{names} hold different runs of {run.method}.")
    return list(dict.fromkeys(messages))
