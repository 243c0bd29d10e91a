"""A reusable worker process, and the supervision of its time and memory limits."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from multiprocessing import Pipe
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import psutil

from mvbench.execution.ipc import TaskRequest, TaskResponse, TimerStarted
from mvbench.execution.memory import get_available_bytes, get_private_bytes
from mvbench.execution.tasks import Limits, Outcome, Task

_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMBA_NUM_THREADS", "NUMEXPR_NUM_THREADS", "LOKY_MAX_CPU_COUNT"),
)
# Without these, glibc unmaps each large array when it is freed, and page-faults for the next.
_MALLOC_VARIABLES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}
_POLL_SECONDS = 0.05
_POLLS_PER_SCAN = 10
_IMPORT_TIMEOUT_SECONDS = 60
_RESERVE_BYTES = 400e6
_MAX_OUTPUT_BYTES = 100_000


class Worker:
    def __init__(self, group: str, limits: Limits, temp_root: Path) -> None:
        self.group, self.limits = group, limits
        self.import_key: Hashable = None
        """The `get_import_key` of the worker's last task."""
        self.late_imports: Sequence[str] = ()
        self.reusable = True
        self.used_bytes = 0
        self._output = TemporaryFile("a+b", dir=temp_root)  # noqa: SIM115
        # A killed task cannot delete its temporary files, so `close` does.
        self._temp_directory = TemporaryDirectory(dir=temp_root, ignore_cleanup_errors=True)
        self._connection, child_connection = Pipe()
        # Not `multiprocessing`: that would run the user's script again in each worker.
        command = [sys.executable, "-Pu", "-m", "mvbench.execution.reaper"]
        self._reaper = psutil.Popen(
            [*command, str(child_connection.fileno()), str(temp_root)],
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=self._output,
            pass_fds=[child_connection.fileno()],
            start_new_session=True,
            env={
                "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # Makes cuBLAS deterministic.
                **os.environ,
                # These override inherited values, since Dask's nanny sets its own.
                **_MALLOC_VARIABLES,
                "JE_ARROW_MALLOC_CONF": "background_thread:false",  # A thread prevents forks.
                **dict.fromkeys(_THREAD_VARIABLES, str(limits.threads)),
                "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
                "PYTHONHASHSEED": "0",
                "MVBENCH_WORKER_TMPDIR": self._temp_directory.name,
            },
        )
        child_connection.close()

    def run_task(self, request: TaskRequest, busy_workers: Mapping[int, Worker]) -> Outcome:
        self._output.truncate(0)
        self.reusable = False
        try:
            if self.import_key not in (None, get_import_key(request.task)):
                self._connection.send(None)
            self.import_key = get_import_key(request.task)
            self._connection.send(request)
            outcome = self._supervise_task(busy_workers)
        except EOFError, OSError, psutil.NoSuchProcess:
            outcome = Outcome(status="failed", error=self._describe_exit())
        self.used_bytes = 0
        size = os.fstat(self._output.fileno()).st_size
        tail = os.pread(self._output.fileno(), _MAX_OUTPUT_BYTES, max(size - _MAX_OUTPUT_BYTES, 0))
        return replace(outcome, output=tail.decode(errors="replace"))

    def interrupt(self) -> None:
        """Terminate the worker, from any thread. A task in progress ends as a failure."""
        with suppress(psutil.NoSuchProcess):
            self._reaper.terminate()

    def close(self) -> None:
        self.interrupt()
        self._reaper.wait()
        for stream in (self._reaper.stdin, self._connection, self._output):
            stream.close()
        self._temp_directory.cleanup()

    def _supervise_task(self, busy_workers: Mapping[int, Worker]) -> Outcome:
        timeout, max_mb = self.limits.timeout or float("inf"), self.limits.max_memory_mb
        deadline = time.monotonic() + timeout + _IMPORT_TIMEOUT_SECONDS
        baseline: int | None = None
        peak_mb, n_polls = 0.0, 0
        processes: list[psutil.Process] = []
        worker_pids: Sequence[int] = ()
        while True:
            outcome: Outcome | None = None
            if self._connection.poll(_POLL_SECONDS):
                match self._connection.recv():
                    case TaskResponse(outcome, reusable, libraries):
                        self.reusable, self.late_imports = reusable, libraries
                        peak_mb = max(peak_mb, outcome.peak_memory_mb or 0)
                    case TimerStarted(seconds, baseline, worker_pids):
                        deadline, n_polls = time.monotonic() + timeout - seconds, 0
                    case _:
                        baseline, deadline = None, deadline + _IMPORT_TIMEOUT_SECONDS
            else:
                if n_polls % _POLLS_PER_SCAN == 0:
                    processes = self._reaper.children(recursive=True)
                n_polls += 1
                self.used_bytes = _sum_resident_bytes(processes, worker_pids)
                # A pending message may have paused the timer before this sample.
                if baseline is not None and not self._connection.poll():
                    peak_mb = max(peak_mb, (self.used_bytes - baseline) / 1e6)
                if os.fstat(self._output.fileno()).st_size > 100 * _MAX_OUTPUT_BYTES:
                    self._output.truncate(0)

            if max_mb and peak_mb > max_mb:
                self.reusable = False
                error = f"Peak memory exceeded max_memory, which is {max_mb:,.0f} MB."
                return Outcome(status="out-of-memory", error=error, peak_memory_mb=peak_mb)
            if outcome:
                return replace(outcome, peak_memory_mb=peak_mb)
            if time.monotonic() > deadline:
                return Outcome(status="timeout", error=f"Timed out after {timeout:g} s.")
            is_largest = all(self.used_bytes >= w.used_bytes for w in [*busy_workers.values()])
            if is_largest and self.used_bytes > _RESERVE_BYTES > get_available_bytes():
                error = "The task was stopped because the machine ran out of memory."
                return Outcome(status="out-of-memory", error=error, peak_memory_mb=peak_mb)

    def _describe_exit(self) -> str:
        with suppress(psutil.TimeoutExpired):
            self._reaper.wait(5)
        self.interrupt()
        code = self._reaper.wait() or 0
        signal_number = code - 128 if code > 128 else -code
        if signal_number not in set(signal.Signals):
            return f"The worker process exited with status {code}."
        hint = ", as happens when memory runs out" if signal_number == signal.SIGKILL else ""
        return f"The worker process was terminated by {signal.Signals(signal_number).name}{hint}."


def get_import_key(task: Task) -> Hashable:
    """Return a key that is equal for tasks that can share a `MethodServer`."""
    return task.function.partition(":")[0], task.target


def _sum_resident_bytes(processes: list[psutil.Process], worker_pids: Sequence[int]) -> int:
    """Return the task's private memory plus the unique set size of each process it started."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            if process.pid in worker_pids[:1]:
                total += get_private_bytes(process)
            elif worker_pids and process.pid not in worker_pids:
                total += process.memory_full_info().uss
    return total
