"""Refits of a random sample of each method's runs. Only a refit can detect fabricated labels."""

import os
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import cycle

from mvbench.data.variants import fix_mask
from mvbench.errors import InputError
from mvbench.leaderboard.data_finder import DataFinder
from mvbench.leaderboard.refit_comparison import RefitPair, compare_scores
from mvbench.leaderboard.submission_checks import find_entries
from mvbench.leaderboard.verification import Check
from mvbench.protocol.plan import Experiment
from mvbench.protocol.runner import Runner
from mvbench.protocol.session import open_temp_session
from mvbench.registry.code import is_program_name
from mvbench.registry.methods import find_method, find_method_spec
from mvbench.render.progress import show_progress
from mvbench.settings import CountOrZero, validate_setting
from mvbench.store.merging import is_same_version
from mvbench.store.names import get_base_name
from mvbench.store.record import PROTOCOL_VERSION, Run

MAX_GROUPS_PER_TEST = 12
NOTHING_TO_REFIT = (
    "No run could be refitted. That requires its data, its method and the current protocol."
)

type _RunGroup = list[Run]
"""The seeds of one method, with its settings, on one dataset."""


@dataclass(frozen=True)
class RefitSample:
    checks: list[Check]
    """All checks, with the statuses of the refitted runs updated."""
    group_count: int = 0
    unconfirmed: dict[str, str] = field(default_factory=dict)
    """For each method that no refit confirmed, the reason. It must not be ranked."""


def refit_sample(checks: Sequence[Check], count: int, finder: DataFinder) -> RefitSample:
    """Refit `count` groups of runs, and at least one for each method unless `count` is 0."""
    if not validate_setting("mvbench", "rerun", count, CountOrZero):
        return RefitSample(list(checks))
    queues, refit_checks = _queue_groups(checks, finder), dict[int, Check]()
    with ExitStack() as stack:
        refitter = _Refitter(finder, stack)
        for index, queue in enumerate(cycle(queues.values())):
            if not any(queues.values()) or (index >= len(queues) and refitter.group_count >= count):
                break
            refit_checks |= {id(check.run): check for check in refitter.check_method(queue)}
    updated = [refit_checks.get(id(check.run), check) for check in checks]
    confirmed = {get_base_name(check.run.method) for check in updated if check.status == "rerun"}
    unconfirmed = {
        method: _get_skip_reason(check.run) or "No refit confirmed it."
        for check in updated
        if (method := get_base_name(check.run.method)) not in confirmed
    }
    return RefitSample(updated, refitter.group_count, unconfirmed)


def _get_skip_reason(run: Run) -> str:
    """Return why `run` cannot be refitted here, or an empty string if it can."""
    spec = find_method_spec(run.method)
    if spec is None:
        return "It is not installed."
    if is_program_name(spec.target):
        # Its settings, which a pack supplies, would become a command line.
        return "It is an outside program."
    if run.protocol != PROTOCOL_VERSION:
        return f"Its runs follow protocol {run.protocol}, not {PROTOCOL_VERSION}."
    if run.revision not in (None, spec.revision):
        return f"Its runs have revision {run.revision}, and {spec.revision} is installed."
    if "sorted-rows" in run.marks or run.purpose == "tuned":
        return "Its runs were made with the labels."
    return ""


def _queue_groups(checks: Sequence[Check], finder: DataFinder) -> dict[str, list[_RunGroup]]:
    """Return each method's groups in random order, with those that can be ranked first."""
    runs = [c.run for c in checks if c.status == "rescored" and not _get_skip_reason(c.run)]
    # Unseeded, so that the author of the results cannot know which runs are refitted.
    random.SystemRandom().shuffle(runs)
    ranked = {id(run) for entry in find_entries(runs, finder.class_counts) for run in entry.runs}
    runs.sort(key=lambda r: (id(r) not in ranked, r.method != get_base_name(r.method)))
    groups = defaultdict(list)
    for run in runs:
        groups[run.method, run.dataset, run.clusters, run.mask_per_seed].append(run)
    queues = defaultdict(list)
    for (method, *_), group in groups.items():
        queues[get_base_name(method)].append(group)
    return queues


class _Refitter:
    """Refits groups of runs. It keeps one session for each thread count, to reuse the workers."""

    def __init__(self, finder: DataFinder, stack: ExitStack) -> None:
        self.group_count = 0
        self._finder = finder
        self._get_session = cache(lambda n: stack.enter_context(open_temp_session(threads=n)))

    def check_method(self, queue: list[_RunGroup]) -> Iterator[Check]:
        """Refit groups from the front of `queue`, which is consumed, until the test is decided."""
        inexact_pairs: list[RefitPair] = []
        for test_size in range(1, min(len(queue), MAX_GROUPS_PER_TEST) + 1):
            group = queue.pop(0)
            self.group_count += 1
            try:
                pairs = self._refit_group(group)
            except InputError as error:
                for run in group:
                    yield Check(run, "failed", f"It cannot be refitted: {error}")
                return
            for pair in pairs:
                if _requires_exact_match(pair):
                    yield _check_exact_match(pair)
                else:
                    inexact_pairs.append(pair)
            if not inexact_pairs:
                return
            is_final = not queue or test_size == MAX_GROUPS_PER_TEST
            if result := compare_scores(inexact_pairs, is_final):
                yield from (Check(pair.claimed, *result) for pair in inexact_pairs)
                return

    def _refit_group(self, group: _RunGroup) -> list[RefitPair]:
        first, seeds = group[0], sorted({run.seed for run in group})
        if isinstance(dataset := self._finder.find_dataset(first.dataset), str):
            raise InputError(dataset)
        dataset = dataset if first.mask_per_seed else fix_mask(dataset, 0)
        session = self._get_session(min(first.environment.threads, os.cpu_count() or 1))
        session.options = replace(session.options, clusters=first.clusters, seeds=seeds)
        plan = [Experiment(find_method(first.method), dataset)]
        runs = Runner(session, plan).execute_plan(show_progress)
        if failure := next((run for run in runs if run.status != "ok"), None):
            raise InputError(f"seed {failure.seed} ended as {failure.status}: {failure.error}")
        runs_by_seed = {run.seed: run for run in runs}
        return [RefitPair(run, runs_by_seed[run.seed]) for run in group]


def _requires_exact_match(pair: RefitPair) -> bool:
    claimed, refitted = pair.claimed, pair.refitted
    return claimed.environment == refitted.environment and is_same_version(claimed, refitted)


def _check_exact_match(pair: RefitPair) -> Check:
    if pair.agreement == 1:
        return Check(pair.claimed, "rerun")
    claimed, refitted = (run.metrics[pair.metric] for run in (pair.claimed, pair.refitted))
    reason = f"Refitted in the same environment, it agrees on {pair.agreement:.1%} of the samples"
    scores = f"{pair.metric} = {refitted:.3f} against {claimed:.3f}"
    return Check(pair.claimed, "failed", f"{reason}, and has {scores}.")
