"""What a task can access in its worker: the shared views, its class, and cost measurement."""

import ctypes
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from mvbench.execution.ipc import TaskRequest, TimerPaused, TimerStarted
from mvbench.execution.loading import LoadedClass
from mvbench.execution.memory import get_private_bytes

if TYPE_CHECKING:
    from mvbench.data.views import Views

_LIBC = ctypes.CDLL(None)


@dataclass
class Cost:
    wall: float = 0.0
    cpu: float = 0.0
    peak_bytes: int = 0


class TaskContext:
    def __init__(
        self,
        request: TaskRequest,
        loaded: LoadedClass | None,
        worker_pids: Sequence[int],
        send: Callable[[TimerStarted | TimerPaused], None],
    ) -> None:
        self.slot, self.threads, self.loaded = request.slot, request.threads, loaded
        self.cost = Cost()
        self._views_path, self._send, self._worker_pids = request.views_path, send, worker_pids

    def load_views(self) -> Views:
        """Return the views as a read-only memory map, so that all workers share one copy."""
        import joblib

        views: Views = joblib.load(self._views_path, mmap_mode="r")
        return views

    @contextmanager
    def measure_cost(self) -> Iterator[Cost]:
        """Measure the time and added peak memory of the block, excluding library imports."""
        if hasattr(_LIBC, "malloc_trim"):
            _LIBC.malloc_trim(0)
        self._baseline_bytes = get_private_bytes(psutil.Process())
        self._start_timer()
        if self.loaded:
            self.loaded.tracer.pause_timer = self._pause_timer
        try:
            yield self.cost
            self._stop_timer()
        finally:
            if self.loaded:
                self.loaded.tracer.pause_timer = nullcontext
        for process in self.orphan_processes:
            with suppress(psutil.Error):
                self.cost.cpu += sum(process.cpu_times()[:4])

    @cached_property
    def orphan_processes(self) -> list[psutil.Process]:
        """The processes that the task started and left running, detached ones included."""
        descendants = psutil.Process(os.getsid(0)).children(recursive=True)
        return [process for process in descendants if process.pid not in self._worker_pids]

    @contextmanager
    def _pause_timer(self) -> Iterator[None]:
        in_main_thread = threading.current_thread() is threading.main_thread()
        if not in_main_thread or os.getpid() != self._worker_pids[0]:
            yield
            return
        self._stop_timer()
        initial_bytes = get_private_bytes(psutil.Process())
        try:
            yield
        finally:
            self._baseline_bytes += get_private_bytes(psutil.Process()) - initial_bytes
            self._start_timer()

    def _start_timer(self) -> None:
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # Resets the peak: see proc(5).
        self._send(TimerStarted(self.cost.wall, self._baseline_bytes, self._worker_pids))
        self._wall_start, self._cpu_start = time.perf_counter(), _get_cpu_seconds()

    def _stop_timer(self) -> None:
        self.cost.wall += time.perf_counter() - self._wall_start
        self.cost.cpu += _get_cpu_seconds() - self._cpu_start
        added_bytes = _get_peak_private_bytes() - self._baseline_bytes
        self.cost.peak_bytes = max(self.cost.peak_bytes, added_bytes)
        self._send(TimerPaused())


def _get_cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _get_peak_private_bytes() -> int:
    """Return the peak on Linux. Elsewhere return the current use; the supervisor samples it."""
    status = Path("/proc/self/status").read_text() if sys.platform == "linux" else ""
    sizes = {name: int(size) * 1024 for name, size in re.findall(r"(\w+):\s*(\d+) kB", status)}
    excess_bytes = sizes.get("VmHWM", 0) - sizes.get("VmRSS", 0)
    return get_private_bytes(psutil.Process()) + max(excess_bytes, 0)
