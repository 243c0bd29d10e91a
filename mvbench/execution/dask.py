"""Runs tasks on a Dask cluster. Each machine supervises its own workers and applies the limits."""

import logging
import threading
import uuid
import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from mvbench.data.views import Views
from mvbench.errors import InputError
from mvbench.execution.pool import Pool
from mvbench.execution.tasks import Limits, Outcome, Task
from mvbench.execution.upload import Upload
from mvbench.registry.code import Target

_CONNECT_TIMEOUT_SECONDS = 10
_pools: dict[str, Pool] = {}
_pools_lock = threading.Lock()


class DaskExecutor:
    """An `Executor` for `scheduler`: an address, or a `distributed.Client` that is left open."""

    def __init__(self, limits: Limits, scheduler: Any) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("`scheduler` needs Dask: install mvbench's `dask` extra.") from None
        self._distributed: Any = distributed
        self._limits, self._session_id = limits, uuid.uuid4().hex
        self._owns_client = isinstance(scheduler, str)
        self._uploads: dict[Target | None, Upload] = {}
        self._shared: dict[Hashable, Any] = {}
        """The futures of the views and uploads that are on the cluster."""
        self._pending: dict[Any, Task] = {}
        if self._owns_client:
            try:
                scheduler = self._distributed.Client(
                    scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False
                )
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot reach the Dask scheduler {scheduler}: {error}") from None
        self._client = scheduler
        if not self._client.nthreads():
            logging.getLogger("mvbench").warning("The cluster has no workers yet; waiting for one.")

    def run_tasks(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, Outcome]]:
        futures = self._distributed.as_completed(loop=self._client.loop)
        futures.update([self._submit_task(task, -index) for index, task in enumerate(tasks)])
        for future in futures:
            task = self._pending.pop(future)
            try:
                outcome = future.result()
            except Exception as error:  # Dask has already retried on other machines.
                outcome = Outcome(status="failed", error=f"{type(error).__name__}: {error}")
            upload = self._uploads.get(task.target)
            yield task, upload.check_outcome(outcome) if upload else outcome

    def close(self) -> None:
        with suppress(Exception):  # The cluster may already have shut down, with its workers.
            self._client.cancel([*self._pending, *self._shared.values()])
            self._client.run(_close_pool, self._session_id, on_error="ignore")
        if self._owns_client:
            self._client.close()

    def _submit_task(self, task: Task, priority: int) -> Any:
        if task.target and task.target.directory and task.target not in self._uploads:
            self._uploads[task.target] = Upload(task.target, self._limits)
        future = self._client.submit(
            _RemoteCall(self._session_id, self._limits, replace(task, views=None)),
            self._share_value(task.views_key, task.views),
            self._share_value(task.target, self._uploads.get(task.target)),
            key=f"mvbench-{task.function.rpartition(':')[2]}-{uuid.uuid4().hex}",
            priority=priority,
        )
        self._pending[future] = task
        return future

    def _share_value(self, key: Hashable, value: Views | Upload | None) -> Any:
        """Return a future of `value`, which is sent once for each `key`.

        The scheduler keeps a submitted value, unlike a scattered one, so it survives a lost worker.
        """
        if value is not None and key not in self._shared:
            name = f"mvbench-data-{uuid.uuid4().hex}"
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._shared[key] = self._client.submit(_return_value, value, key=name)
        return self._shared.get(key)


class _RemoteCall:
    """A callable that runs `task` in the `Pool` of the Dask worker's process."""

    def __init__(self, session_id: str, limits: Limits, task: Task) -> None:
        self.session_id, self.limits, self.task = session_id, limits, task

    def __call__(self, views: Views | None, upload: Upload | None) -> Outcome:
        task = replace(self.task, views=views)
        with _pools_lock:
            if self.session_id not in _pools:
                _pools[self.session_id] = Pool(self.limits)
            pool = _pools[self.session_id]
            if upload:
                task = upload.unpack_files(task, pool.temp_directory)
        return pool.run_task(task)


def _return_value[Value](value: Value) -> Value:
    return value


def _close_pool(session_id: str) -> None:
    if pool := _pools.pop(session_id, None):
        pool.close()
