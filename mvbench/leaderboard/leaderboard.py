"""`Leaderboard`, which divides merged and checked runs into ranking tables."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from mvbench.errors import InputError, make_lookup_error
from mvbench.leaderboard import entries
from mvbench.leaderboard.dataset_versions import (
    DatasetVersion,
    apply_version_names,
    assign_versions,
)
from mvbench.leaderboard.ranking_table import RankingTable
from mvbench.leaderboard.verification import Check, CheckStatus
from mvbench.protocol.scoring import add_stability
from mvbench.registry.discovery import get_registry
from mvbench.results.table import Results, RunGroup
from mvbench.store.names import get_base_name
from mvbench.store.record import Run

_TITLES = {
    "other": (
        "Other comparisons",
        "Runs outside the suites' rankings, which need every dataset of a suite and five seeds.",
    ),
    "estimated": ("Unknown number of clusters", "The number was estimated without the labels."),
    "unlabelled": (
        "Data without labels",
        "These scores show how compact and repeatable the clusters are, not that they are right.",
    ),
}


class Leaderboard:
    """The ranking tables of `runs`, which must all have the same protocol version.

    The methods in `unconfirmed` were to be refitted but could not be, so they are not ranked.

    Attributes
    ----------
    runs : sequence of Run
        The runs as stored.
    checks : list of Check or None
        The check of each of `runs`, or None if the run has no scores.
    results : Results
        The runs with each dataset named by its version, and with failed checks as failed runs.
    stored_names : dict of str to str
        The stored dataset name for each dataset name in `results`.
    ranking_tables : list of RankingTable
        The tables of the suites, followed by those of the other runs.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        checks: Sequence[Check],
        class_counts: entries.ClassCounts,
        against: str | None = None,
        unconfirmed: Collection[str] = (),
    ) -> None:
        self._unconfirmed = unconfirmed
        self.runs, self.class_counts, self.against = runs, class_counts, against
        (self.protocol,) = {run.protocol for run in runs}
        by_run = {id(check.run): check for check in checks}
        self.checks = [by_run.get(id(run)) for run in runs]
        versions = assign_versions(runs, class_counts)
        main_versions = [DatasetVersion(v.dataset, v.is_estimated) for v in versions]
        self._versions = {version.name: version for version in (*main_versions, *versions)}
        self.stored_names = {name: version.dataset for name, version in self._versions.items()}
        self._statuses: dict[tuple[str, str], set[CheckStatus]] = defaultdict(set)
        for run, version, check in zip(runs, versions, self.checks, strict=True):
            if check:
                self._statuses[run.method, version.name].add(check.status)
        checked_runs = list(map(_apply_check, runs, self.checks, strict=True))
        groups = Results(apply_version_names(checked_runs, versions)).groups.values()
        self.results = Results(run for group in groups for run in add_stability(group.runs))
        if all(run.status == "skipped" for run in runs):
            raise InputError("Every run in these results was skipped, so there is nothing to show.")
        self.ranking_tables = self._build_suite_tables()
        self.ranking_tables += self._build_other_tables()
        methods = {method for table in self.ranking_tables for method in table.methods}
        if against is not None and against not in methods:
            raise make_lookup_error("method on the leaderboard", against, methods)

    @property
    def failed_checks(self) -> list[Check]:
        return [check for check in self.checks if check and check.status == "failed"]

    def get_check_status(self, pairs: Iterable[tuple[str, str]]) -> CheckStatus | None:
        """Return the worst status of the (method, dataset) `pairs`, or None if they have none.

        The status is "rerun" if all runs passed and some were refitted.
        """
        statuses = {status for pair in pairs for status in self._statuses.get(pair, ())}
        order: tuple[CheckStatus, ...] = ("failed", "unchecked", "rerun", "rescored")
        return next((status for status in order if status in statuses), None)

    def _get_exclusion(self, runs: Sequence[Run]) -> str:
        """Return why the method of `runs` may not be ranked, or an empty string."""
        if any(get_base_name(run.method) in self._unconfirmed for run in runs):
            return "no refit confirmed it"
        return entries.find_version_mismatch(runs)

    def _build_suite_tables(self) -> list[RankingTable]:
        """Return a table for each suite that has a complete entry."""
        tables = []
        for name, datasets in entries.get_ranked_suites().items():
            selected = entries.select_entries(name, self.results.runs, self.class_counts)
            if all(entry.missing_runs for entry in selected):
                continue
            reasons = {e.method: e.missing_runs or self._get_exclusion(e.runs) for e in selected}
            results = Results(run for entry in selected for run in entry.runs)
            suite, scope = get_registry().suites[name], (datasets, entries.SEEDS)
            caption = suite.title or name, suite.caveat
            tables.append(RankingTable(name, *caption, results, reasons, self.against, scope))
        return tables

    def _build_other_tables(self) -> list[RankingTable]:
        """Return tables of the comparisons on other datasets, or of any runs if there are none."""
        suite_datasets = {dataset for table in self.ranking_tables for dataset in table.datasets}
        remaining = [
            group
            for group in self.results.groups.values()
            if group.dataset not in suite_datasets and not self._versions[group.dataset].suffix
        ]
        compared = [g for g in remaining if any(run.purpose == "comparison" for run in g.runs)]
        has_any = self.ranking_tables or any(group.error_summary != "skipped" for group in compared)
        has_labels = {run.dataset: "acc" in run.metrics for run in self.results.runs if run.metrics}
        by_table: dict[str, list[RunGroup]] = defaultdict(list)
        for group in sorted(compared if has_any else remaining, key=lambda group: group.dataset):
            name = "estimated" if self._versions[group.dataset].is_estimated else "other"
            by_table[name if has_labels.get(group.dataset, True) else "unlabelled"].append(group)
        tables = []
        for name, caption in _TITLES.items():
            methods = entries.drop_variants({group.method for group in by_table[name]})
            runs = [run for g in by_table[name] if g.method in methods for run in g.runs]
            if all(run.status == "skipped" for run in runs):
                continue
            reasons = {m: self._get_exclusion([r for r in runs if r.method == m]) for m in methods}
            tables.append(RankingTable(name, *caption, Results(runs), reasons, self.against))
        return tables


def _apply_check(run: Run, check: Check | None) -> Run:
    """Return `run`, marked as failed if `check` failed, so that no table shows its scores."""
    if check is None or check.status != "failed":
        return run
    return replace(run, status="failed", error=f"It failed its check. {check.reason}", metrics={})
