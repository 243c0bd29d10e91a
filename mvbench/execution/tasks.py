"""The interface between a plan and its executors: `Task`, `Outcome` and `Executor`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from mvbench.registry.code import Target
from mvbench.registry.dependencies import PathResolver
from mvbench.store.record import Status

if TYPE_CHECKING:
    from mvbench.data.views import Views

UPLOAD_SUBDIRECTORY = "uploads"
"""The subdirectory of a pool's temporary directory that holds the files from a Dask client."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    threads: int = 1
    timeout: float | None = None
    max_memory_mb: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """A call of `function`, an import path, with a `TaskContext` and any `request`.

    Each task runs in a new process.
    """

    function: str
    request: Any = None
    target: Target | None = None
    """The class that the function needs. It is imported beforehand, and its files are traced."""
    group: str = "mvbench"
    """Tasks of one group share a worker, and the libraries that it has imported."""
    libraries: Sequence[str] = ()
    """Modules that the task is expected to import, which a worker then imports only once."""
    views: Views | None = None
    views_key: str = ""
    max_concurrent: int | None = None
    """The maximum number of concurrent tasks on one machine, such as one for each GPU."""
    may_fork: bool = True
    remote_paths: PathResolver | None = None
    """On a Dask worker, the uploaded copies of the client's working directory and import path."""


@dataclass(frozen=True, kw_only=True)
class Outcome:
    status: Status
    value: Any = None
    error: str | None = None
    is_input_error: bool = False
    peak_memory_mb: float | None = None
    output: str = ""
    """The tail of the task's standard output and standard error."""
    files: dict[str, str] = field(default_factory=dict)
    """The checksum of each file that the task's target imported, opened or declared."""
    failed_imports: Sequence[str] = ()
    """On a Dask worker, the files that would satisfy a failed import, named as in `files`."""


class Executor(Protocol):
    def run_tasks(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, Outcome]]:
        """Start `tasks` in order, and yield each with its outcome, which may be a failure."""

    def close(self) -> None:
        """Cancel all tasks, and terminate their processes."""
