"""The fork server of a worker, which gives each task a clean process with its imports loaded.

The server imports libraries, and forks a `MethodServer` for each method. That imports the method,
and forks a process for each task, so no state persists between tasks.
"""

import faulthandler
import gc
import mmap
import os
import sys
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from pkgutil import resolve_name

import psutil

from mvbench.execution.failures import build_failure
from mvbench.execution.ipc import TaskRequest, TaskResponse
from mvbench.execution.loading import LoadedClass, load_target
from mvbench.execution.reaper import exit_with_status
from mvbench.execution.task_context import TaskContext
from mvbench.execution.tasks import Outcome, Task
from mvbench.execution.tracing import VERSIONED_LIBRARIES, Tracer


def serve_requests(connection: Connection, temp_directory: Path) -> None:
    while True:
        request: TaskRequest = connection.recv()
        _preload_modules(request.task.libraries)
        server = MethodServer(connection, request.task, temp_directory)
        if request.task.may_fork:
            _run_in_fork(partial(server.serve_tasks, request))
        else:
            server.serve_tasks(request)


class MethodServer:
    """Runs the tasks of one method until it receives None."""

    def __init__(self, connection: Connection, task: Task, temp_directory: Path) -> None:
        self._connection, self._task, self._temp_directory = connection, task, temp_directory
        self._server_pid = os.getpid()
        self._tracer: Tracer | None = None
        self._loaded: LoadedClass | None = None

    def serve_tasks(self, request: TaskRequest | None) -> None:
        try:
            self._load_method()
        except BaseException as error:
            self._send_response(build_failure(error, self._task.target), reusable=False)
            request = self._connection.recv()
        may_fork = self._task.may_fork and _is_fork_safe()
        while request:
            _preload_modules(request.task.libraries)
            if may_fork:
                _run_in_fork(partial(self._run_task, request, reusable=True))
            else:
                self._run_task(request, reusable=False)
            request = self._connection.recv()

    def _load_method(self) -> None:
        target, remote_paths = self._task.target, self._task.remote_paths
        if remote_paths:
            os.chdir(remote_paths.working_directory)
            sys.path += map(str, remote_paths.import_path)
        if target:
            self._tracer = Tracer(target, self._temp_directory)
            self._tracer.start()
        resolve_name(self._task.function)
        if target and self._tracer:
            self._loaded = load_target(target, self._tracer)

    def _run_task(self, request: TaskRequest, reusable: bool) -> None:
        pid, preloaded, argument = os.getpid(), set(sys.modules), request.task.request
        worker_pids = [pid, os.getppid(), self._server_pid]
        context = TaskContext(request, self._loaded, worker_pids, self._connection.send)
        try:
            value = resolve_name(request.task.function)(context, *([argument] if argument else []))
            peak_mb = context.cost.peak_bytes / 1e6
            outcome = Outcome(status="ok", value=value, peak_memory_mb=peak_mb)
        except BaseException as error:
            if os.getpid() != pid:
                os._exit(1)  # A process that the method forked must not send a response.
            outcome = build_failure(error, self._task.target)
        imported = (name for name in sys.modules if name not in preloaded)
        late_imports = [name for name in imported if name.split(".")[0] in VERSIONED_LIBRARIES]
        self._send_response(outcome, reusable and not context.orphan_processes, late_imports)

    def _send_response(self, outcome: Outcome, reusable: bool, imports: Iterable[str] = ()) -> None:
        if self._tracer:
            files = self._tracer.get_checksums()
            outcome = replace(outcome, files=files, failed_imports=self._tracer.failed_imports)
        self._connection.send(TaskResponse(outcome, reusable, list(imports)))


def _preload_modules(modules: Iterable[str]) -> None:
    for name in modules:
        with suppress(Exception):  # The task raises the same error, and reports it.
            import_module(name)


def _is_fork_safe() -> bool:
    """Return whether this process has one thread and no file open for reading.

    A fork would lose other threads, such as OpenMP's and CUDA's, and would share file offsets.
    """
    _run_in_fork(lambda: None)  # OpenBLAS ends its own threads for a fork, and starts them again.
    process = psutil.Process()
    is_readable = (getattr(file, "mode", "") in ("r", "r+") for file in process.open_files())
    return process.num_threads() == 1 and not any(is_readable)


def _run_in_fork(function: Callable[[], None]) -> None:
    """Call `function` in a fork. If that exits before it returns, exit with the same status."""
    done_flag = mmap.mmap(-1, 1)
    # The fork's garbage collector then skips the imported objects, and copies none of their pages.
    gc.freeze()
    if child_pid := os.fork():
        status = os.waitpid(child_pid, 0)[1]
        if not done_flag[0]:
            exit_with_status(status)
        return
    try:
        function()
        done_flag[0] = 1
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


if __name__ == "__main__":
    with suppress(OSError):
        # If memory runs out before the supervisor sees it, the kernel kills this process first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    faulthandler.enable()
    _, descriptor, temp_path = sys.argv
    del sys.argv[1:]  # Research code often parses arguments as it is imported.
    serve_requests(Connection(int(descriptor)), Path(temp_path))
