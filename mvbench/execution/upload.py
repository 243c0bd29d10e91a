"""The files of a method that is not installed, packed for Dask workers that share no disk.

Dask's `UploadDirectory` does not fit: it reaches only workers under a nanny, drops file modes, and
leaves the files on the cluster.
"""

import os
import uuid
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from mvbench.data.cache import get_cache_directory
from mvbench.execution.pool import Pool
from mvbench.execution.tasks import UPLOAD_SUBDIRECTORY, Limits, Outcome, Task
from mvbench.registry.code import Target
from mvbench.registry.dependencies import (
    MISSING_CHECKSUM,
    PathResolver,
    compute_checksum,
    list_files,
)
from mvbench.toolkit.file_listing import list_input_files

MAX_DIRECTORY_BYTES = 100_000_000
# An empty, write-only file. A method that tests whether the original exists goes on to open this,
# which `Upload.check_outcome` detects.
_PLACEHOLDER = b"", 0o200
# The second is a placeholder's checksum for a privileged user, who can read it.
_UNREAD_CHECKSUMS = MISSING_CHECKSUM, compute_checksum(Path(os.devnull))


class Upload:
    """A method's directory, the files that its import reads, and its `depends_on` paths.

    The directory's files are added from the smallest, up to `MAX_DIRECTORY_BYTES`. Its other files,
    and those of the working directory, become placeholders.
    """

    def __init__(self, target: Target, limits: Limits) -> None:
        self._resolver = resolver = PathResolver.from_target(target)
        self._name = uuid.uuid4().hex
        excluded = [get_cache_directory()]
        adjacent = list_input_files(resolver.root, excluded)
        listed = [*adjacent, *list_input_files(resolver.working_directory, excluded)]
        self._files = dict.fromkeys(listed, _PLACEHOLDER)
        total_bytes = 0
        for size, path in sorted((path.stat().st_size, path) for path in adjacent):
            total_bytes += size
            if total_bytes <= MAX_DIRECTORY_BYTES:
                self._add_file(path)
        for name in _trace_import(target, limits):
            path = Path(os.path.normpath(resolver.resolve_path(name)))
            for file in list_files(path) if path.is_dir() else [path]:
                self._add_file(file)

    def unpack_files(self, task: Task, temp_directory: Path) -> Task:
        """On a Dask worker, write the files once and return `task` with the paths of the copies."""
        assert task.target
        base = temp_directory / UPLOAD_SUBDIRECTORY / self._name

        def to_remote(path: Path) -> Path:
            return base / path.relative_to("/")

        root, cwd = to_remote(self._resolver.root), to_remote(self._resolver.working_directory)
        if not base.exists():
            cwd.mkdir(parents=True)
            for path, (content, mode) in self._files.items():
                to_remote(path).parent.mkdir(parents=True, exist_ok=True)
                to_remote(path).write_bytes(content)
                to_remote(path).chmod(mode)
        paths = PathResolver(root, cwd, tuple(map(to_remote, self._resolver.import_path)))
        return replace(task, target=replace(task.target, directory=root), remote_paths=paths)

    def check_outcome(self, outcome: Outcome) -> Outcome:
        """Return `outcome`, or a failure if the task tried to read a file that only the client has.

        The method may have caught the error, and returned labels that a local fit would not.
        """
        failed_imports = dict.fromkeys(outcome.failed_imports, MISSING_CHECKSUM)
        for name, checksum in (failed_imports | outcome.files).items():
            path = self._resolver.resolve_path(name)
            if checksum in _UNREAD_CHECKSUMS and compute_checksum(path) != checksum:
                error = (
                    f"The Dask worker lacks {path.resolve()}. Move it into the method's directory, "
                    "or list it in `depends_on`, and open it by a relative path."
                )
                return replace(outcome, status="failed", value=None, error=error)
        return outcome

    def _add_file(self, path: Path) -> None:
        if path.is_file() and os.access(path, os.R_OK):
            self._files[path] = path.read_bytes(), path.stat().st_mode


def _trace_import(target: Target, limits: Limits) -> list[str]:
    """Return the names of the files that importing `target` in a local worker reads or declares."""
    with closing(Pool(limits)) as pool:
        # A worker imports the target before it calls the function, which can therefore be a no-op.
        return list(pool.run_task(Task(function="builtins:id", target=target)).files)
