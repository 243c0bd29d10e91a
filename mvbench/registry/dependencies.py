"""Machine-independent names and checksums for the files that a run depends on."""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from mvbench.registry.code import Target

type FileChecksums = Mapping[str, str]
"""Each file's checksum, by the name that `PathResolver` gives it."""

HARNESS_DIRECTORY = Path(__file__).parents[1]
MISSING_CHECKSUM = "absent"
_CODE_SUFFIXES = (".py", ".so")


def compute_checksum(path: Path) -> str:
    """Hash a file, or a directory's files and their names. Return `MISSING_CHECKSUM` on error."""
    try:
        if not path.is_dir():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
        digest = hashlib.sha256()
        for child in list_files(path):
            digest.update(os.fsencode(child.relative_to(path)) + compute_checksum(child).encode())
        return digest.hexdigest()[:16]
    except OSError:
        return MISSING_CHECKSUM


def list_files(directory: Path) -> list[Path]:
    """Return the files under `directory`, recursively, except cached bytecode."""
    return sorted(p for p in directory.rglob("*") if p.is_file() and p.parent.name != "__pycache__")


def do_checksums_match(first: FileChecksums, second: FileChecksums) -> bool:
    """Return whether every file that both mappings name has the same checksum in both."""
    return all(second.get(name, checksum) == checksum for name, checksum in first.items())


def is_library(path: str | Path) -> bool:
    """Return whether `path` belongs to the standard library or to an installed package."""
    text = f"{path}/"
    is_installed = "/site-packages/" in text or "/dist-packages/" in text
    return is_installed or text.startswith(_get_stdlib_prefixes())


@cache
def _get_stdlib_prefixes() -> tuple[str, ...]:
    return tuple(f"{sysconfig.get_path(name)}/" for name in ("stdlib", "platstdlib"))


@dataclass(frozen=True)
class PathResolver:
    """Converts between paths and relative names, so that moving a project changes no name.

    `./a.toml` is relative to `working_directory`. `a.toml` and `../a.toml` are relative to `root`,
    the directory of the method's file or package. Modules may also be anywhere on `import_path`.
    """

    root: Path
    working_directory: Path
    import_path: tuple[Path, ...]

    @classmethod
    def from_target(cls, target: Target) -> Self:
        paths = (Path(entry).absolute() for entry in sys.path)
        local = (path for path in paths if path.is_dir() and not is_library(path))
        return cls(target.get_location().parent, Path.cwd(), (HARNESS_DIRECTORY.parent, *local))

    def resolve_path(self, name: str) -> Path:
        if name.startswith("./"):
            return self.working_directory / name
        is_imported = name.endswith(_CODE_SUFFIXES) and not name.startswith("../")
        bases = (self.root, *self.import_path) if is_imported else ()
        return next((base / name for base in bases if (base / name).exists()), self.root / name)

    def get_name(self, path: Path) -> str:
        import_root = path.parent
        while import_root != import_root.parent and (import_root / "__init__.py").exists():
            import_root = import_root.parent
        import_name = path.relative_to(import_root).as_posix()
        if not path.is_relative_to(self.root) and self.resolve_path(import_name) == path:
            return import_name
        return os.path.relpath(path, self.root)
