"""The workers of one machine, and the data they share."""

import shutil
import tempfile
import threading
from collections import defaultdict
from dataclasses import replace
from itertools import count
from math import inf
from pathlib import Path

import joblib

from mvbench.errors import InputError
from mvbench.execution.ipc import TaskRequest
from mvbench.execution.tasks import Limits, Outcome, Task
from mvbench.execution.worker import Worker, get_import_key


class Pool:
    """A thread-safe pool of workers. `run_task` reuses an idle worker of the task's group."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.temp_directory = Path(tempfile.mkdtemp(prefix="mvbench-")).resolve()
        self._idle: list[Worker] = []
        self._busy: dict[int, Worker] = {}
        """Keyed by slot, which selects a task's GPU."""
        self._late_imports: dict[str, dict[str, None]] = defaultdict(dict)
        self._closed = False
        self._condition = threading.Condition()

    def run_task(self, task: Task) -> Outcome:
        with self._condition:
            self._condition.wait_for(
                lambda: self._closed or len(self._busy) < (task.max_concurrent or inf)
            )
            if self._closed:
                return Outcome(status="failed", error="The task was cancelled.")
            views_path, late_imports = self._dump_views(task), self._late_imports[task.group]
            slot = next(slot for slot in count() if slot not in self._busy)
            worker = self._busy[slot] = self._acquire_worker(task)
            task = replace(task, views=None, libraries=[*task.libraries, *late_imports])
        try:
            request = TaskRequest(task, views_path, slot, self.limits.threads)
            return worker.run_task(request, self._busy)
        finally:
            with self._condition:
                del self._busy[slot]
                late_imports.update(dict.fromkeys(worker.late_imports))
                if worker.reusable and not self._closed:
                    self._idle.append(worker)
                else:
                    worker.close()
                self._condition.notify_all()

    def close(self) -> None:
        with self._condition:
            self._closed = True
            for worker in (*self._busy.values(), *self._idle):
                worker.interrupt()
            while self._idle:
                self._idle.pop().close()
            self._condition.notify_all()
        shutil.rmtree(self.temp_directory, ignore_errors=True)

    def _acquire_worker(self, task: Task) -> Worker:
        candidates = [worker for worker in self._idle if worker.group == task.group]
        if candidates and task.may_fork:
            worker = max(candidates, key=lambda worker: worker.import_key == get_import_key(task))
            self._idle.remove(worker)
            return worker
        if self._idle:
            self._idle.pop(0).close()
        return Worker(task.group, self.limits, self.temp_directory)

    def _dump_views(self, task: Task) -> Path | None:
        if task.views is None:
            return None
        path = self.temp_directory / task.views_key
        if not path.exists():
            try:
                joblib.dump(task.views, path)
            except OSError as error:
                path.unlink(missing_ok=True)
                raise InputError(
                    f"Cannot write the views to {self.temp_directory.parent}: {error.strerror}. "
                    "Free some space, or set TMPDIR to another directory."
                ) from error
        return path
