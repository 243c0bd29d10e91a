"""Runs tasks on this machine's cores."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

import joblib

from mvbench.data.matrix import get_stored_values
from mvbench.execution.memory import get_available_bytes
from mvbench.execution.pool import Pool
from mvbench.execution.tasks import Limits, Outcome, Task

_IMPORT_BYTES = 500e6
_DATA_COPIES = 5


class LocalExecutor:
    def __init__(self, limits: Limits, jobs: int | None) -> None:
        self._pool = Pool(limits)
        self._jobs = jobs or joblib.cpu_count() // limits.threads

    def run_tasks(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, Outcome]]:
        threads = ThreadPoolExecutor(self.get_worker_count(tasks))
        try:
            futures = {threads.submit(self._pool.run_task, task): task for task in tasks}
            for future in as_completed(futures):
                yield futures.pop(future), future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def get_worker_count(self, tasks: Sequence[Task]) -> int:
        """Return the number of jobs, reduced to the number of workers that fit in memory."""
        datasets = {task.views_key: task.views for task in tasks if task.views}.values()
        sizes = [sum(get_stored_values(matrix).nbytes for matrix in views) for views in datasets]
        worker_bytes = _IMPORT_BYTES + _DATA_COPIES * max(sizes, default=0)
        return max(1, min(self._jobs, int(get_available_bytes() // worker_bytes)))

    def close(self) -> None:
        self._pool.close()
