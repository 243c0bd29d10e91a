"""Runs tasks in the calling process, where prints, `breakpoint()` and a post-mortem all work."""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

import psutil
from threadpoolctl import threadpool_limits

from mvbench.data.views import Views
from mvbench.execution.ipc import TaskRequest
from mvbench.execution.loading import LoadedClass, load_target
from mvbench.execution.task_context import TaskContext
from mvbench.execution.tasks import Outcome, Task
from mvbench.execution.tracing import Tracer
from mvbench.registry.dependencies import HARNESS_DIRECTORY, is_library


class InProcessExecutor:
    """An `Executor` that propagates exceptions. It traces no files, so its runs are not stored."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._modules = set(sys.modules)
        self._import_path = list(sys.path)
        self._working_directory = Path.cwd()

    def run_tasks(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, Outcome]]:
        for task in tasks:
            function, target = resolve_name(task.function), task.target
            loaded = load_target(target, Tracer(target, Path(os.devnull))) if target else None
            context = _InProcessContext(task, self._threads, loaded)
            with threadpool_limits(self._threads):
                value = function(context, *([task.request] if task.request else []))
            peak_mb = context.cost.peak_bytes / 1e6
            yield task, Outcome(status="ok", value=value, peak_memory_mb=peak_mb)

    def close(self) -> None:
        """Unload the user's modules, so that the next call in a notebook imports any edit."""
        added_paths = [Path(entry) for entry in sys.path if entry not in self._import_path]
        for name in sys.modules.keys() - self._modules:
            path = Path(getattr(sys.modules[name], "__file__", None) or HARNESS_DIRECTORY)
            is_local = any(map(path.is_relative_to, (*added_paths, self._working_directory)))
            if is_local and not is_library(path) and not path.is_relative_to(HARNESS_DIRECTORY):
                del sys.modules[name]
        sys.path[:] = self._import_path
        os.chdir(self._working_directory)


class _InProcessContext(TaskContext):
    def __init__(self, task: Task, threads: int, loaded: LoadedClass | None) -> None:
        super().__init__(TaskRequest(task, None, 0, threads), loaded, [os.getpid()], lambda _: None)
        self._views = task.views

    def load_views(self) -> Views:
        assert self._views is not None
        return self._views

    @cached_property
    def orphan_processes(self) -> list[psutil.Process]:
        return []
