"""Checksums of the files beside a local method, which native code can read without an audit event.

Outputs are excluded. A marker in the user's cache identifies each by name, size and modification
time, so a file counts again once anything else has modified it.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from mvbench.data.cache import get_cache_directory
from mvbench.files import write_atomically
from mvbench.registry.dependencies import compute_checksum, is_library
from mvbench.registry.discovery import get_distributions
from mvbench.registry.methods import ResolvedMethod
from mvbench.store.keys import compute_digest
from mvbench.toolkit.file_listing import SOURCE_SUFFIXES, list_input_files

DIRECTORY_KEY = "*"
"""In `Run.files`, the key of the directory's checksum, and the prefix of its Python files' keys."""
_MAX_HASHED_BYTES = 100_000

type Versions = dict[str, tuple[int, int]]
"""Each file's size and modification time, by its relative path."""


def find_local_directory(method: ResolvedMethod) -> Path | None:
    """Return the directory of the method's file or package, or None if it is installed."""
    target = method.target
    if method.pickled_target:
        module = method.spec.target.partition(":")[0]
        # A notebook's class has no file.
        location = Path(getattr(sys.modules.get(module), "__file__", None) or "_").absolute()
    elif target.directory:
        return target.directory
    else:
        module, location = target.package, target.get_location()
    is_installed = is_library(location) or module.partition(".")[0] in get_distributions()
    return None if is_installed else location.parent


def mark_as_output(path: Path) -> None:
    """Exclude the file from directory checksums until it is modified."""
    with suppress(OSError):
        status = path.stat()
        _create_marker(path.name, status.st_size, status.st_mtime_ns)


class DirectorySnapshot:
    """The input files under `root` at the start of a command."""

    def __init__(self, root: Path, store_path: Path) -> None:
        self._root, self._excluded = root, (store_path, get_cache_directory())
        digest = compute_digest(os.fsencode(root))
        self._baseline_path = get_cache_directory() / "fitting" / f"{digest}.json"
        self._is_fitting = False
        self._versions = self._read_versions()
        # A command that was killed, or is still running, has not marked its fits' outputs.
        with suppress(OSError, ValueError):
            baseline = msgspec.json.decode(self._baseline_path.read_bytes(), type=Versions)
            self._mark_modified_files(baseline, self._versions)
            self._baseline_path.unlink()
        self.checksums = self._compute_checksums()
        """Entries for `Run.files`. Their keys do not reveal file names."""

    def start_fitting(self) -> None:
        if not self._is_fitting:
            self._is_fitting = True
            with suppress(OSError, UnicodeError):
                self._baseline_path.parent.mkdir(parents=True, exist_ok=True)
                with write_atomically(self._baseline_path) as file:
                    file.write(msgspec.json.encode(self._versions))

    def finish_fitting(self) -> None:
        """Mark the files that were written since the snapshot as outputs."""
        if self._is_fitting:
            self._is_fitting = False
            with suppress(OSError):
                self._mark_modified_files(self._versions, self._read_versions())
                self._baseline_path.unlink()

    def _mark_modified_files(self, before: Versions, after: Versions) -> None:
        for name, version in after.items():
            if before.get(name) != version and not name.endswith(SOURCE_SUFFIXES):
                _create_marker(Path(name).name, *version)

    def _read_versions(self) -> Versions:
        versions, streams = {}, list(_get_stream_statuses())
        for path in list_input_files(self._root, self._excluded):
            with suppress(OSError):
                status = path.stat()
                # A redirected stream is still being written, so its marker uses the inode.
                if any(os.path.samestat(status, stream) for stream in streams):
                    _create_marker(path.name, status.st_ino)
                if status.st_size and not _get_marker_path(path.name, status.st_ino).exists():
                    versions[str(path.relative_to(self._root))] = status.st_size, status.st_mtime_ns
        return versions

    def _compute_checksums(self) -> dict[str, str]:
        """Return one checksum for each top-level Python file, and one for all other files.

        Adding a top-level Python file then invalidates no run.
        """
        python_files, other_files = {}, {}
        for name, version in self._versions.items():
            path, key = self._root / name, compute_digest(os.fsencode(name))[:12]
            if not _get_marker_path(path.name, *version).exists():
                is_small = version[0] <= _MAX_HASHED_BYTES
                checksum = compute_checksum(path) if is_small else compute_digest(version)[:16]
                if path.suffix == ".py" and path.parent == self._root:
                    python_files[DIRECTORY_KEY + key] = checksum
                else:
                    other_files[key] = checksum
        return {DIRECTORY_KEY: compute_digest(other_files)[:16], **python_files}


def _get_stream_statuses() -> Iterator[os.stat_result]:
    for descriptor in (1, 2):
        with suppress(OSError):
            yield os.fstat(descriptor)


def _get_marker_path(name: str, *version: int) -> Path:
    return get_cache_directory() / "outputs" / compute_digest(os.fsencode(name), version)


def _create_marker(name: str, *version: int) -> None:
    path = _get_marker_path(name, *version)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
