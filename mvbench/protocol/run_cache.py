"""The policy for reading runs from the store and writing them to it."""

import logging
import time
from collections.abc import Container, Iterator, Sequence

from msgspec.structs import replace

from mvbench.protocol.plan import Experiment
from mvbench.protocol.session import Session
from mvbench.store.keys import assign_key, compute_group_prefix, compute_request_prefix
from mvbench.store.merging import is_same_version, resolve_purpose
from mvbench.store.record import Run

_log = logging.getLogger("mvbench")


class RunCache:
    def __init__(self, session: Session) -> None:
        self._session, self._store = session, session.store

    def find_runs(self, run: Run, experiment: Experiment, refresh: bool = False) -> Iterator[Run]:
        """Yield the successful stored runs that match `run` and whose files are unchanged."""
        session, target = self._session, experiment.method.target
        for key in self._store.find_keys(compute_request_prefix(run), refresh=refresh):
            try:
                stored = self._store.read_run(key, verify_checksum=True)
            except ValueError as error:
                _log.warning("Refitting the run of a damaged record: %s", error)
                self._store.delete_run(key)
                continue
            if stored and stored.status == "ok" and session.are_files_current(target, stored.files):
                yield stored

    def store_run(self, run: Run, experiment: Experiment) -> Run:
        """Store a run that has just ended, and return it as it was stored."""
        if run.status == "ok":
            run = self._check_repeatability(run)
            self._store.put_run(run)
            self._store.delete_run(assign_key(replace(run, status="failed")).key)
        # Another command, such as one with a longer timeout, may have finished this run meanwhile.
        elif run.failed and run.code_checksum and any(self.find_runs(run, experiment, True)):
            message = "%s on %s, seed %d: the finished run that was stored earlier is kept."
            _log.warning(message, run.method, run.dataset, run.seed)
        else:
            self._store.put_run(run)
        return run

    def select_runs(self, runs: Sequence[Run], experiment: Experiment) -> None:
        """Mark `runs`, the seeds of `experiment`, as the latest version, which is published."""
        first, label = runs[0], experiment.method.label
        if first.code_checksum and label != first.method:
            # A method that could not be imported was stored under its unresolved name.
            for stored in self._read_group(label, first.dataset):
                if stored.failed and not stored.code_checksum:
                    self._store.delete_run(stored.key)
        seeds = {run.seed for run in runs}
        others = self._read_group(first.method, first.dataset, {run.key for run in runs})
        conflicts = [run for run in others if run.seed in seeds or not is_same_version(run, first)]
        conflict_time = max((run.last_used_at for run in conflicts), default=0)
        selected_at = max(time.time(), conflict_time + 1e-3)
        for run in runs:
            if run.failed and run.code_checksum:
                run = next(self.find_runs(run, experiment), run)
            purpose = resolve_purpose(experiment.purpose, run.purpose)
            if run.status == "ok" and (purpose != run.purpose or run.last_used_at < conflict_time):
                self._store.put_run(replace(run, purpose=purpose, shown=selected_at))

    def _read_group(self, method: str, dataset: str, excluded: Container[str] = ()) -> list[Run]:
        """Return the stored runs of `method` on `dataset` whose keys are not in `excluded`."""
        keys = self._store.find_keys(compute_group_prefix(method, dataset))
        return [run for key in keys if key not in excluded and (run := self._store.get_run(key))]

    def _check_repeatability(self, run: Run) -> Run:
        """Flag `run` as "unrepeatable" if a stored run with its key had other labels.

        Otherwise a non-deterministic fit could be forced repeatedly until it scores well.
        """
        earlier = self._store.get_run(run.key)
        if earlier is None:
            return run
        run = replace(run, purpose=resolve_purpose(run.purpose, earlier.purpose))
        differs = earlier.labels != run.labels and earlier.environment == run.environment
        if differs or "unrepeatable" in earlier.marks:
            return replace(run, marks=[*run.marks, "unrepeatable"])
        return run
