"""A bounded listing of the files under a directory that a method could read as input."""

import os
import re
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

SOURCE_SUFFIXES = (".py", ".m", ".r", ".R", ".jl", ".sh")
"""A file with one of these suffixes is never treated as the output of a fit."""
MAX_FILE_COUNT = 5000
MAX_SUBDIRECTORY_ENTRIES = 1000

# Hidden files, editors' backups, notebooks, logs, packs, and the files of any results store.
_IGNORED_FILE = re.compile(r"\..*|.*(~|\.ipynb|\.log|\.pack\.json\.gz)|[0-9a-f]{32}\.(json|npz)")
_IGNORED_DIRECTORY = re.compile(r"\..*|mvbench-.*|__pycache__|node_modules|site-packages")
# These identify a virtual environment, a conda environment and a site that `report` built.
_IGNORED_DIRECTORY_MARKERS = {"pyvenv.cfg", "conda-meta", ".mvbench-site"}


def list_input_files(root: Path, excluded_directories: Collection[Path] = ()) -> list[Path]:
    """Return at most `MAX_FILE_COUNT` files under `root`, in breadth-first order."""
    return list(islice(_walk_directory(root, excluded_directories), MAX_FILE_COUNT))


def _walk_directory(root: Path, excluded_directories: Collection[Path]) -> Iterator[Path]:
    queue = deque([root])
    visited = {path.resolve() for path in (root, *excluded_directories)}
    while queue:
        directory = queue.popleft()
        for entry in _list_entries(directory, is_root=directory == root):
            with suppress(OSError):
                if entry.is_file() and not _IGNORED_FILE.fullmatch(entry.name):
                    yield directory / entry.name
                elif entry.is_dir() and not _IGNORED_DIRECTORY.fullmatch(entry.name):
                    real_path = Path(entry).resolve()
                    if real_path not in visited and len(visited) < MAX_FILE_COUNT:
                        visited.add(real_path)
                        queue.append(directory / entry.name)


def _list_entries(directory: Path, is_root: bool) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(directory) as iterator:
        entries = list(islice(iterator, None if is_root else MAX_SUBDIRECTORY_ENTRIES + 1))
        is_marked = any(entry.name in _IGNORED_DIRECTORY_MARKERS for entry in entries)
        if is_root or not (is_marked or len(entries) > MAX_SUBDIRECTORY_ENTRIES):
            return sorted(entries, key=lambda entry: entry.name)
    return []
