"""A worker's root process, which runs no method's code and so survives a method's crash.

It starts the server. It kills the server and all its descendants on SIGTERM, or when standard input
closes because the harness has exited.
"""

import ctypes
import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from typing import NoReturn

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def run_reaper(descriptor: str, temp_directory: str) -> NoReturn:
    if sys.platform == "linux":
        # Processes that detach themselves from the server then remain the reaper's descendants.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wakeup_read, wakeup_write = os.pipe()
    os.set_blocking(wakeup_write, False)
    signal.set_wakeup_fd(wakeup_write)
    for signal_number in (signal.SIGTERM, signal.SIGCHLD):
        signal.signal(signal_number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    server = subprocess.Popen(
        [sys.executable, "-Pu", "-m", "mvbench.execution.server", descriptor, temp_directory],
        stdin=subprocess.DEVNULL,
        pass_fds=[int(descriptor)],
        process_group=0,
    )
    os.close(int(descriptor))
    while True:
        is_orphaned = 0 in select.select([0, wakeup_read], [], [])[0]
        exited_pid, status = os.waitpid(server.pid, os.WNOHANG)
        if exited_pid or is_orphaned or signal.SIGTERM in os.read(wakeup_read, 256):
            break
    _kill_descendants(server.pid)
    if is_orphaned:
        shutil.rmtree(temp_directory, ignore_errors=True)
    exit_with_status(status)


def exit_with_status(status: int) -> NoReturn:
    """Exit with a child's status, as a shell would report it."""
    code = os.waitstatus_to_exitcode(status)
    os._exit(code if code >= 0 else 128 - code)


def _kill_descendants(group: int) -> None:
    while True:
        descendants = psutil.Process().children(recursive=True)
        # Outside Linux, the children of a process that has crashed are found only by their group.
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)
        if not descendants:
            return
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()
        with suppress(ChildProcessError):
            os.wait()


if __name__ == "__main__":
    run_reaper(*sys.argv[1:])
