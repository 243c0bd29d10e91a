"""The messages between a supervisor and its worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mvbench.execution.tasks import Outcome, Task


@dataclass(frozen=True)
class TaskRequest:
    """A task without its views, which are in the file at `views_path`."""

    task: Task
    views_path: Path | None
    slot: int
    threads: int


@dataclass(frozen=True)
class TimerStarted:
    """The task's timer runs from `seconds`. Its memory use is measured above `baseline_bytes`."""

    seconds: float
    baseline_bytes: int
    worker_pids: Sequence[int]
    """The task's process id, followed by those of its ancestors in the worker."""


@dataclass(frozen=True)
class TimerPaused:
    """The task's timer is paused, as during the import of a library."""


@dataclass(frozen=True)
class TaskResponse:
    outcome: Outcome
    reusable: bool
    """Whether the worker can run another task."""
    libraries: Sequence[str] = ()
    """Library modules that the task imported, to be preloaded for the next task."""
