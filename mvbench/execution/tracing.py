"""Records the files that a method imports and opens in a worker, and intercepts its imports."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from mvbench.execution.import_hook import ImportContext, ImportHook
from mvbench.execution.tasks import UPLOAD_SUBDIRECTORY
from mvbench.registry import dependencies
from mvbench.registry.code import Target
from mvbench.registry.dependencies import HARNESS_DIRECTORY, PathResolver, is_library

VERSIONED_LIBRARIES = ("numpy", "scipy", "sklearn", "torch")
"""A run records these libraries' versions, and preloading them does not affect its result."""

TRACED_HARNESS_PATHS = (
    *("toolkit/", "programs/", "protocol/fitting.py", "protocol/estimators.py"),
    *("data/views.py", "data/kinds.py", "data/matrix.py", "data/corruption.py"),
)
"""The parts of mvbench that can change a method's labels, and count towards its code checksum."""

_TRACED_PREFIXES = tuple(f"{HARNESS_DIRECTORY}/{name}" for name in TRACED_HARNESS_PATHS)
_PSEUDO_FILESYSTEMS = ("/proc/", "/sys/", "/dev/")
_OVERWRITE_FLAGS = os.O_WRONLY | os.O_TRUNC | os.O_EXCL
_MIN_BYTECODE_AGE_SECONDS = 2


class Tracer:
    """After `start`, traces this process and its forks until they exit."""

    def __init__(self, target: Target, temp_directory: Path) -> None:
        self.pause_timer: Callable[[], AbstractContextManager[object]] = nullcontext
        """Entered around work that is not the method's: importing a library, or a checksum."""
        self.on_library_import: Callable[[], None] = lambda: None
        self.failed_imports: list[str] = []
        """See `Outcome.failed_imports`."""
        self._resolver, self._temp_directory = PathResolver.from_target(target), temp_directory
        self._method_path = None if target.package in VERSIONED_LIBRARIES else target.get_location()
        self._read_files: dict[str, tuple[Path, str]] = {}
        self._written_paths: set[Path] = set()
        self._thread_state = threading.local()

    def start(self) -> None:
        loaded = (module for name, module in sys.modules.items() if name.startswith("mvbench."))
        self.declare_files([Path(module.__file__) for module in loaded if module.__file__])
        sys.addaudithook(self._on_event)
        sys.meta_path.insert(0, ImportHook(self._on_import))

    def declare_files(self, paths: Iterable[Path]) -> None:
        """Record `paths`, which are files or directories, whether or not they are opened."""
        for path in paths:
            self._record_file(Path(os.path.normpath(path)))

    def get_checksums(self) -> dict[str, str]:
        """Return the checksums by name, without files that were deleted after they were read."""
        return {
            name: checksum
            for name, (path, checksum) in sorted(self._read_files.items())
            if checksum == dependencies.MISSING_CHECKSUM or path.exists()
        }

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "sqlite3.connect", "ctypes.dlopen") or self._is_paused():
            return
        if not isinstance(arguments[0], str | bytes | os.PathLike):
            return
        raw_path = Path(os.fsdecode(arguments[0]))
        path = raw_path.resolve() if ".." in raw_path.parts else raw_path.absolute()
        # Searches for packages try each entry of the import path as a zip file.
        if str(raw_path) in sys.path or not self._is_user_path(path):
            return
        if event != "open" and not path.is_file():
            return
        if event == "open" and arguments[2] & _OVERWRITE_FLAGS:
            self._written_paths.add(path)
        elif path.suffix == ".pyc":
            self._on_bytecode(path)
        elif path not in self._written_paths and (path.is_file() or not path.exists()):
            is_in_cwd = (
                not raw_path.is_absolute() and Path.cwd() == self._resolver.working_directory
            )
            self._record_file(path, f"./{raw_path}" if is_in_cwd else None)

    def _on_bytecode(self, bytecode: Path) -> None:
        source = _get_source_path(bytecode)
        self._record_file(source)
        age = bytecode.stat().st_mtime - source.stat().st_mtime
        if source != bytecode and age < _MIN_BYTECODE_AGE_SECONDS and not is_library(source):
            # Bytecode is validated by size and whole seconds, so it can be stale after an edit.
            raise OSError(f"{bytecode} may be stale; compile the source.")

    def _on_import(self, name: str, spec: ModuleSpec | None) -> ImportContext | None:
        if self._is_paused():
            return None
        if spec is None:
            stem = name.replace(".", "/")
            for directory in filter(
                self._is_uploaded, (Path(entry).resolve() for entry in sys.path)
            ):
                candidates = directory / f"{stem}.py", directory / stem / "__init__.py"
                self.failed_imports += map(self._resolver.get_name, candidates)
            return None
        path = Path(spec.origin).absolute() if spec.has_location and spec.origin else None
        if path is None or not self._is_user_path(path):
            return self._import_library
        # An extension module is loaded without an `open` audit event.
        self._record_file(Path(os.path.normpath(path)))
        return None

    @contextmanager
    def _import_library(self) -> Iterator[None]:
        with self._pause_tracing():
            yield
            self.on_library_import()

    @contextmanager
    def _pause_tracing(self) -> Iterator[None]:
        """Suspend both the tracer and the task's timer. Nested uses have no further effect."""
        if self._is_paused():
            yield
            return
        self._thread_state.is_paused = True
        try:
            with self.pause_timer():
                yield
        finally:
            self._thread_state.is_paused = False

    def _is_paused(self) -> bool:
        return getattr(self._thread_state, "is_paused", False)

    def _is_user_path(self, path: Path) -> bool:
        """Return whether `path` belongs to the method, the user or mvbench, and not a library."""
        if any(
            root and path.is_relative_to(root) for root in (HARNESS_DIRECTORY, self._method_path)
        ):
            return True
        is_temporary = path.is_relative_to(self._temp_directory) and not self._is_uploaded(path)
        return not (is_library(path) or str(path).startswith(_PSEUDO_FILESYSTEMS) or is_temporary)

    def _is_uploaded(self, path: Path) -> bool:
        return path.is_relative_to(self._temp_directory / UPLOAD_SUBDIRECTORY)

    def _record_file(self, path: Path, name: str | None = None) -> None:
        if path.is_relative_to(HARNESS_DIRECTORY) and not str(path).startswith(_TRACED_PREFIXES):
            return
        name = name or self._resolver.get_name(path)
        is_remote = self._is_uploaded(self._resolver.root)
        if is_remote and name.startswith("../") and not self._is_uploaded(path):
            name = str(path)  # A path relative to the upload would not resolve on the client.
        if name not in self._read_files:
            with self._pause_tracing():
                self._read_files[name] = path, dependencies.compute_checksum(path)


def _get_source_path(bytecode: Path) -> Path:
    """Return the source file of `bytecode`, or `bytecode` itself if it is sourceless.

    Unlike `importlib.util.source_from_cache`, this allows dots in a file name.
    """
    stem, tag, _ = bytecode.name.rpartition(f".{sys.implementation.cache_tag}")
    if not tag:
        return bytecode
    if sys.pycache_prefix and bytecode.is_relative_to(sys.pycache_prefix):
        return Path("/", bytecode.parent.relative_to(sys.pycache_prefix), f"{stem}.py")
    return bytecode.parent.with_name(f"{stem}.py")
