"""Runs hyper-parameter searches concurrently, and evaluates the best settings on other seeds."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean

from msgspec.structs import replace

from mvbench.data.dataset import Dataset
from mvbench.data.variants import VARIANT_SETTINGS
from mvbench.errors import InputError
from mvbench.protocol.options import MAX_SEEDS
from mvbench.protocol.plan import Experiment, UnavailableDataset, make_experiment
from mvbench.protocol.progress import Progress
from mvbench.protocol.run_cache import RunCache
from mvbench.protocol.runner import Runner
from mvbench.protocol.search import Search
from mvbench.protocol.session import Session
from mvbench.registry.methods import ResolvedMethod
from mvbench.settings import ParsedName
from mvbench.store.keys import assign_key
from mvbench.store.record import Run

FIRST_TRIAL_SEED = MAX_SEEDS
"""Greater than every seed that `--seeds` can select."""


@dataclass(frozen=True)
class TuningOutcome:
    """A search's result on one dataset, with the names of the default and the tuned method."""

    search: Search
    dataset: str
    default: str
    tuned: str


class Tuner:
    def __init__(
        self, session: Session, progress: Progress, n_trials: int, n_trial_seeds: int, metric: str
    ) -> None:
        self._session, self._progress = session, progress
        self._n_trials, self._metric = n_trials, metric
        self._seeds = range(FIRST_TRIAL_SEED, FIRST_TRIAL_SEED + n_trial_seeds)

    def tune_held_out(
        self,
        methods: Sequence[ResolvedMethod],
        tuning_datasets: Sequence[Dataset],
        test_datasets: Sequence[Dataset | UnavailableDataset],
    ) -> tuple[list[TuningOutcome], list[Run]]:
        """Tune each method on `tuning_datasets`, and make rankable runs on `test_datasets`."""
        _check_no_overlap(tuning_datasets, test_datasets)
        outcomes, plan = [], []
        for search, _ in self._run_searches(methods, [tuning_datasets]):
            best = search.best_trial.method
            for dataset in test_datasets:
                default = Experiment(search.method, dataset, purpose="study")
                plan += [make_experiment(best, dataset), default]
                outcomes.append(
                    TuningOutcome(search, dataset.name, search.method.label, best.label)
                )
        return outcomes, self._run_plan(plan)

    def tune_per_dataset(
        self, methods: Sequence[ResolvedMethod], datasets: Sequence[Dataset]
    ) -> tuple[list[TuningOutcome], list[Run]]:
        """Tune each method on each dataset's labels, and flag the tuned runs as "label-chosen"."""
        searches = self._run_searches(methods, [[dataset] for dataset in datasets])
        defaults = [make_experiment(search.method, dataset) for search, (dataset,) in searches]
        selected = [Experiment(s.best_trial.method, d, purpose="trial") for s, (d,) in searches]
        groups = _group_runs(self._run_plan(defaults + selected))
        outcomes, runs, cache = [], [], RunCache(self._session)
        for (search, (dataset,)), default, best in zip(searches, defaults, selected, strict=True):
            tuned = search.method.merge_settings({"tuned": self._n_trials})
            runs += groups[default.key]
            for run in groups[best.key]:
                flags = list(dict.fromkeys([*run.marks, "label-chosen"]))
                run = replace(run, method=tuned.label, purpose="tuned", marks=flags)
                run = assign_key(replace(run, shown=time.time()))
                runs.append(cache.store_run(run, Experiment(tuned, dataset)))
            outcomes.append(TuningOutcome(search, dataset.name, search.method.label, tuned.label))
        return outcomes, runs

    def _run_searches(
        self, methods: Sequence[ResolvedMethod], groups: Sequence[Sequence[Dataset]]
    ) -> list[tuple[Search, Sequence[Dataset]]]:
        """Run a search for each method and group, in synchronous rounds that keep workers busy."""
        self._session.describe_methods(methods)
        searches = [
            (Search(method, self._session.get_description(method), [d.name for d in group]), group)
            for group in groups
            for method in methods
        ]
        if not any(search.space for search, _ in searches):
            raise InputError(
                "There is nothing to tune. Declare a search space on a method's class, as in: "
                'search_space = {"components": [8, 16, 32], "ridge": Range(0.01, 10.0, log=True)}'
            )
        while proposals := [
            (search, trial, [self._make_experiment(trial.method, dataset) for dataset in group])
            for search, group in searches
            for trial in search.propose_trials(self._n_trials)
        ]:
            plan = [experiment for *_, experiments in proposals for experiment in experiments]
            runs = _group_runs(self._run_plan(plan))
            for search, trial, experiments in proposals:
                trial_runs = [run for experiment in experiments for run in runs[experiment.key]]
                search.record_score(trial, self._score_trial(trial_runs))
        return searches

    def _make_experiment(self, method: ResolvedMethod, dataset: Dataset) -> Experiment:
        return Experiment(method, dataset, purpose="trial", seeds=self._seeds)

    def _score_trial(self, runs: Sequence[Run]) -> float | None:
        """Return the mean score of unskipped `runs`; None after a failure or extra clusters."""
        attempted = [run for run in runs if run.status != "skipped"]
        if not attempted or any(run.failed or "extra-clusters" in run.marks for run in attempted):
            return None
        return fmean(run.metrics[self._metric] for run in attempted)

    def _run_plan(self, plan: Sequence[Experiment]) -> list[Run]:
        return Runner(self._session, plan).execute_plan(self._progress)


def _group_runs(runs: Sequence[Run]) -> dict[tuple[str, str], list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[run.method, run.dataset].append(run)
    return groups


def _check_no_overlap(
    tuning_datasets: Sequence[Dataset], test_datasets: Sequence[Dataset | UnavailableDataset]
) -> None:
    def get_identities(dataset: Dataset) -> set[str]:
        parsed = ParsedName.parse(dataset.name)
        settings = {k: v for k, v in parsed.settings.items() if k not in VARIANT_SETTINGS}
        return {str(ParsedName(parsed.name, settings)), dataset.checksum}

    for test, tuning in product(test_datasets, tuning_datasets):
        if isinstance(test, Dataset) and get_identities(tuning) & get_identities(test):
            raise InputError(
                f"Tuning on {tuning.name} uses the labels of {test.name}. Pass other data to "
                "--report-on, or omit it for a result that is flagged as label-chosen."
            )
