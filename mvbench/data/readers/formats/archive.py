"""Listing and extraction of the members of zip archives."""

import shutil
import stat
from collections.abc import Callable
from contextlib import ExitStack
from os.path import commonpath
from pathlib import Path, PurePosixPath, PureWindowsPath
from tempfile import TemporaryDirectory
from zipfile import ZipFile, ZipInfo

from mvbench.data.readers.formats.validation import check_zip, wrap_parse_errors
from mvbench.data.readers.names import is_document_name
from mvbench.errors import InputError

_ENCRYPTED_FLAG = 0x1


def list_tables(archive: ZipFile, is_readable: Callable[[Path], bool]) -> list[ZipInfo]:
    """Return the data members that satisfy `is_readable`, or all data members if none does."""
    members = _list_members(archive)
    members = [m for m in members if not is_document_name(_get_path(m).stem)] or members
    return [m for m in members if is_readable(Path(_get_path(m)))] or members


class Extractor(ExitStack):
    """Context manager that extracts archives into temporary directories, removed on exit."""

    def __init__(self) -> None:
        super().__init__()
        self._directories: list[Path] = []

    def extract_archive(self, path: Path) -> Path:
        """Extract the archive `path`, and return the deepest directory containing all members."""
        # Nesting would multiply the size limit.
        if any(map(path.is_relative_to, self._directories)):
            raise InputError("A nested archive contains several tables. Extract it first.")
        directory = Path(self.enter_context(TemporaryDirectory(prefix="mvbench-")))
        self._directories.append(directory)
        with wrap_parse_errors("a zip archive"), ZipFile(path) as archive:
            check_zip(archive)
            targets = {directory / _check_path(m): m for m in _list_members(archive)}
            for target, member in targets.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as source, target.open("wb") as file:
                    shutil.copyfileobj(source, file)
        return Path(commonpath(target.parent for target in targets))


def _list_members(archive: ZipFile) -> list[ZipInfo]:
    """Return the file members, without hidden files and macOS metadata unless no others exist."""
    files = [m for m in archive.infolist() if not m.filename.endswith(("/", "\\"))]
    files.sort(key=lambda member: member.filename.startswith("__MACOSX"))
    members = [m for m in files if not any(map(_is_hidden, _get_path(m).parts))] or files[:1]
    if not members:
        raise InputError("The archive contains no files.")
    if any(member.flag_bits & _ENCRYPTED_FLAG for member in members):
        raise InputError("The archive is encrypted. Extract it with its password.")
    return members


def _is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith((".", "~")) and name != "..")


def _get_path(member: ZipInfo) -> PurePosixPath:
    """Return the path of `member` with forward slashes. Some Windows tools write backslashes."""
    return PurePosixPath(member.filename.replace("\\", "/"))


def _check_path(member: ZipInfo) -> PurePosixPath:
    """Return the path of `member`. Raise `InputError` if it could resolve outside the archive."""
    path = _get_path(member)
    if PureWindowsPath(path).anchor or ".." in path.parts:
        raise InputError(f"The member path '{member.filename}' is absolute or contains '..'.")
    if stat.S_ISLNK(member.external_attr >> 16):
        raise InputError(f"The member '{member.filename}' is a symbolic link. Archive its target.")
    return path
