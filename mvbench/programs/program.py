"""Builds a method class from the TOML file that declares an external program."""

import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from inspect import Parameter, Signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import msgspec

from mvbench.data.matrix import Array
from mvbench.data.views import Views
from mvbench.errors import FitError, InputError
from mvbench.programs.program_io import LabelsFormat, ViewsFormat, read_labels, write_views
from mvbench.settings import Range
from mvbench.toolkit.file_listing import SOURCE_SUFFIXES, list_input_files

_BUILTIN_PLACEHOLDERS = ("views", "labels", "clusters", "seed", "device")
_RESERVED_NAMES = (*_BUILTIN_PLACEHOLDERS, "n_clusters", "random_state", "preprocess")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_ABSOLUTE_PATH = re.compile(r"""(?<![\w./])/[^\s'",;:=()]+""")
_SYSTEM_DIRECTORIES = ("/usr/", "/bin/", "/opt/", "/nix/", "/Applications/")
# PYTHONPATH would expose mvbench's libraries to the program, and the others the true labels.
_EXCLUDED_VARIABLES = ("PYTHONPATH", "MVBENCH_DATA", "MVBENCH_CACHE")


class Declaration(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The fields of a program's TOML file, which docs/programs.md describes."""

    command: list[str]
    files: list[str]
    views: ViewsFormat
    labels: LabelsFormat
    takes_sparse: bool = False
    settings: dict[str, bool | int | float | str] = {}
    search_space: dict[str, list[Any] | dict[str, Any]] = {}
    about: dict[str, Any] = {}


class Program:
    """Runs the command in a fresh copy of its files, so that no state persists between fits."""

    declaration: ClassVar[Declaration]
    directory: ClassVar[Path]

    def __init__(
        self, n_clusters: int, random_state: int, device: str = "cpu", **settings: Any
    ) -> None:
        self.values = {**self.declaration.settings, **settings}
        self.values |= {"clusters": n_clusters, "seed": random_state, "device": device}

    def fit_predict(self, views: Any) -> Array:
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        declaration = self.declaration
        with TemporaryDirectory(dir=os.environ.get("MVBENCH_WORKER_TMPDIR")) as temp_directory:
            work_directory = Path(temp_directory, "program")
            work_directory.mkdir()
            for name in declaration.files:
                if not (self.directory / name).exists():
                    raise FitError(f"'{name}' is listed in `files`, but does not exist.")
                (work_directory / name).parent.mkdir(parents=True, exist_ok=True)
                copy = shutil.copytree if (self.directory / name).is_dir() else shutil.copy
                copy(self.directory / name, work_directory / name)
            labels_path = Path(temp_directory, f"labels.{declaration.labels}")
            views_path = write_views(Views.of(views), Path(temp_directory), declaration.views)
            command = self._build_command({"views": views_path, "labels": labels_path})
            environment = {k: v for k, v in os.environ.items() if k not in _EXCLUDED_VARIABLES}
            mtimes = {path: path.stat().st_mtime_ns for path in _find_named_files(command)}
            _track_files(p for p in mtimes if str(p) == command[0] or p.suffix in SOURCE_SUFFIXES)
            self.untimed_seconds_ = time.perf_counter() - wall_start
            self.untimed_cpu_seconds_ = time.process_time() - cpu_start
            print("Running", shlex.join(command))
            status = subprocess.call(command, cwd=work_directory, env=environment)
            # A named file that the program modified, such as a log, is an output.
            _track_files(p for p in mtimes if p.exists() and p.stat().st_mtime_ns == mtimes[p])
            if status or not labels_path.exists():
                reason = f"exited with status {status}" if status else "wrote no {labels} file"
                raise FitError(f"The program {reason}.")
            return read_labels(labels_path, declaration.labels)

    def _build_command(self, paths: dict[str, Path]) -> list[str]:
        values = {key: _format_argument(value) for key, value in (self.values | paths).items()}
        program, *arguments = self.declaration.command
        expanded = [_PLACEHOLDER.sub(lambda m: values.get(m[1], m[0]), arg) for arg in arguments]
        return [_find_executable(program, self.directory, self.declaration.files), *expanded]


def build_program_class(path: Path) -> type:
    """Return a subclass of `Program` for the declaration at `path`, with its settings."""
    try:
        declaration = msgspec.toml.decode(path.read_text("utf-8-sig"), type=Declaration)
        for space in declaration.search_space.values():
            msgspec.convert(space, list[Any] | Range)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise InputError(f"{path.name}: {error}") from None
    if message := _find_declaration_error(declaration):
        raise InputError(f"{path.name}: {message}")
    keywords = {"n_clusters": 8, "random_state": 0, "device": "cpu", **declaration.settings}
    parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=type(default))
        for name, default in keywords.items()
    ]
    attributes = {
        "declaration": declaration,
        "directory": path.parent,
        "takes_sparse": declaration.takes_sparse,
        "search_space": declaration.search_space,
        "depends_on": [path.parent / name for name in declaration.files],
        "__signature__": Signature(parameters),
    }
    return type(path.stem, (Program,), attributes)


def _find_declaration_error(declaration: Declaration) -> str:
    used = {name for argument in declaration.command for name in _PLACEHOLDER.findall(argument)}
    for name in declaration.settings:
        if name in _RESERVED_NAMES or not name.isidentifier():
            return f"the setting name '{name}' is reserved, or is not an identifier."
    for name in ("views", "labels", *declaration.settings):
        if name not in used:
            return f"the command must have {{{name}}} among its arguments."
    for name in declaration.files:
        if Path(name).is_absolute() or ".." in Path(name).parts or not Path(name).name:
            return f"'{name}' in `files` must be a relative path below this file's directory."
    return ""


def _find_executable(program: str, directory: Path, files: list[str]) -> str:
    """Return the path of `program`, which is relative to `directory` unless it is on PATH.

    Symbolic links are not resolved, since a virtual environment depends on them.
    """
    if any(Path(program).is_relative_to(name) for name in files):
        return f"./{program}"
    path = str(directory / Path(program).expanduser()) if "/" in program else program
    if executable := shutil.which(path):
        return executable
    raise FitError(f"The program '{program}' is not installed, or is not executable.")


def _find_named_files(command: list[str]) -> Iterator[Path]:
    """Yield the files at the absolute paths in `command`, except an installed interpreter.

    A relative path refers to the copy of `files`, which `depends_on` covers.
    """
    program, *arguments = command
    prefix = Path(program).parent.parent
    is_installed = (
        program.startswith(_SYSTEM_DIRECTORIES)
        or Path(program).name.startswith("python")
        or any((prefix / marker).exists() for marker in ("pyvenv.cfg", "conda-meta"))
    )
    names = [] if is_installed else [program]
    for argument in arguments:
        names += [argument, argument.partition("=")[2], *_ABSOLUTE_PATH.findall(argument)]
    for path in map(Path, names):
        if path.is_absolute() and path.name:
            yield from [path] if path.is_file() else list_input_files(path)


def _track_files(paths: Iterable[Path]) -> None:
    """Open each of `paths`, to raise the audit event that makes it a dependency of the run."""
    for path in paths:
        with suppress(OSError):
            path.open("rb").close()


def _format_argument(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
