"""`RankingTable`, which selects and ranks the methods of one leaderboard table."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import fmean, geometric_mean

from mvbench.results.ranking import Ranking, rank
from mvbench.results.table import UNRANKED_FLAGS, Results, RunGroup, select_metrics
from mvbench.store.names import get_base_name
from mvbench.store.record import Environment

MIN_SECONDS = 1e-3

type Scope = tuple[Sequence[str], Sequence[int]]


@dataclass(frozen=True)
class Timing:
    """The geometric mean of the seconds per fit, for each method timed in `environment`."""

    environment: Environment
    seconds: dict[str, float]
    excluded_methods: list[str]

    @property
    def field_name(self) -> str:
        """The `Run` field to compare. CPU time excludes the work of a GPU."""
        return "cpu_seconds" if self.environment.device == "cpu" else "fit_seconds"

    @property
    def title(self) -> str:
        return "CPU time" if self.environment.device == "cpu" else "Wall time"


class RankingTable:
    """Methods that are ranked together, on a `scope` of datasets and seeds.

    A suite defines its scope. Otherwise it is inferred from `results`. `exclusions` maps each
    method to the reason why it is shown without a rank, or to an empty string.
    """

    def __init__(
        self,
        name: str,
        title: str,
        summary: str,
        results: Results,
        exclusions: Mapping[str, str],
        against: str | None = None,
        scope: Scope | None = None,
    ) -> None:
        self.name, self.title, self.summary = name, title, summary
        self.methods, self._exclusions = sorted(results.methods), exclusions
        datasets, self.seeds = scope or _infer_scope(results)
        self.datasets = list(datasets)
        self.excluded_datasets = [name for name in results.datasets if name not in datasets]
        self.results = Results(run for run in results.runs if run.dataset in datasets)
        self.metrics = select_metrics(self.results)
        self.rankings = {metric: self._rank_methods(metric, against) for metric in self.metrics}
        self.timing = self._compute_timing()

    def get_groups(self, method: str) -> list[RunGroup | None]:
        return [self.results.groups.get((method, dataset)) for dataset in self.datasets]

    def get_missing_reason(self, method: str, dataset: str, metric: str) -> str:
        """Return a short reason why there is no score, or an empty string if there is one."""
        group = self.results.groups.get((method, dataset))
        if group is None:
            return "not run"
        if group.error_summary:
            return group.error_summary
        if missing := set(self.seeds) - {run.seed for run in group.runs}:
            return f"{len(self.seeds) - len(missing)} of {len(self.seeds)} seeds"
        return "no score" if group.get_mean(metric) is None else ""

    def get_unranked_reason(self, method: str, metric: str) -> str:
        """Return why `method` is not ranked by `metric`, or an empty string if it is ranked."""
        by_reason: dict[str, list[str]] = {}
        for dataset in self.datasets:
            if cause := self.get_missing_reason(method, dataset, metric):
                by_reason.setdefault(cause, []).append(dataset)
        if by_reason:
            return "Incomplete: " + "; ".join(
                f"{cause} on {', '.join(names) if len(names) < 4 else f'{len(names)} datasets'}"
                for cause, names in by_reason.items()
            )
        flags = (flag for group in self.get_groups(method) if group for flag in group.flags)
        if reason := next(filter(None, map(UNRANKED_FLAGS.get, flags)), None):
            return f"Never ranked: {reason}"
        return self._exclusions[method] and f"Not ranked: {self._exclusions[method]}"

    def sort_methods(self, metric: str) -> list[str]:
        """Return the ranked methods, best first, followed by the unranked methods."""
        ranked = [row.method for row in self.rankings[metric].standings]
        return list(dict.fromkeys(ranked + self.methods))

    def get_score(self, method: str, dataset: str, metric: str) -> float | None:
        if self.get_missing_reason(method, dataset, metric):
            return None
        return self.results.groups[method, dataset].get_mean(metric)

    def get_mean(self, method: str, metric: str) -> float | None:
        """Return the mean score over all datasets, or None if a score is missing."""
        scores = [self.get_score(method, dataset, metric) for dataset in self.datasets]
        return None if None in scores else fmean(score for score in scores if score is not None)

    def get_comparable_groups(self, dataset: str, metric: str) -> list[RunGroup]:
        """Return the run groups that may be compared on `dataset`, best first."""
        groups = [
            group
            for group in self.results.get_groups(dataset)
            if group.is_rankable
            and not self._exclusions[group.method]
            and not self.get_missing_reason(group.method, dataset, metric)
        ]
        return sorted(groups, key=lambda group: -fmean(group.get_values(metric)))

    def _rank_methods(self, metric: str, against: str | None) -> Ranking:
        seeds = {
            method: [group.get_values(metric) for group in self.get_groups(method) if group]
            for method in self.methods
            if not self.get_unranked_reason(method, metric)
        }
        return rank(seeds, against)

    def _compute_timing(self) -> Timing:
        fits = [run for run in self.results.runs if run.status == "ok"]
        usage = Counter(run.environment.timing_basis for run in fits)
        environment = max(
            (run.environment for run in fits),
            key=lambda e: (e.threads == 1 and e.device == "cpu", usage[e.timing_basis]),
            default=Environment(),
        )
        basis = environment.timing_basis
        excluded = {run.method for run in fits if run.environment.timing_basis != basis}
        timing = Timing(environment, {}, sorted(excluded))
        for method in self.methods:
            groups = self.get_groups(method)
            means = [g.get_mean(timing.field_name) for g in groups if g]
            times = [max(mean, MIN_SECONDS) for mean in means if mean is not None]
            if len(times) == len(groups) and method not in excluded:
                timing.seconds[method] = geometric_mean(times)
        return timing


def _infer_scope(results: Results) -> Scope:
    """Return the datasets that at least half of the methods ran on, and the most common seeds.

    Otherwise a dataset that only one method ran on would make all others incomplete. The
    variants of a method share one vote.
    """
    n_variants = Counter(map(get_base_name, results.methods))
    attempted = [group for group in results.groups.values() if group.error_summary != "skipped"]
    names = list(dict.fromkeys(group.dataset for group in attempted))

    def count_votes(groups: Iterable[RunGroup]) -> Fraction:
        return sum((Fraction(1, n_variants[get_base_name(g.method)]) for g in groups), Fraction())

    common = [n for n in names if 2 * count_votes(results.get_groups(n)) >= len(n_variants)]
    datasets, by_seeds = common or names, defaultdict(list)
    for group in attempted:
        if group.dataset in datasets:
            by_seeds[tuple(run.seed for run in group.runs)].append(group)
    seeds = max(by_seeds, key=lambda seeds: (count_votes(by_seeds[seeds]), len(seeds), seeds))
    return datasets, seeds
