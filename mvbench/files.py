"""Atomic file writes."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from mvbench.errors import InputError

type PathLike = str | os.PathLike[str]


@contextmanager
def write_atomically(path: Path, temporary_path: Path | None = None) -> Iterator[BinaryIO]:
    """Yield a temporary file, and rename it to `path` if the block succeeds.

    `temporary_path` defaults to `path` plus `.part`, so concurrent writers must either hold a lock
    or pass distinct values.
    """
    temporary_path = temporary_path or Path(f"{path}.part")
    try:
        with temporary_path.open("w+b") as file:
            yield file
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def open_output_file(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path`, keeping its mode. On failure, `path` is unchanged.

    A symbolic link is followed. A pipe, a device or a hard-linked file is written in place.
    """
    try:
        resolved_path = path.resolve()
        if is_stream(path):
            with path.open("ab") as stream:
                yield stream
            return
        if resolved_path.is_file() and resolved_path.stat().st_nlink > 1:
            with _update_in_place(resolved_path) as staged:
                yield staged
            return
        resolved_path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = resolved_path.with_name(f".{secrets.token_hex(8)}.part")
        with write_atomically(resolved_path, temporary_path) as file:
            if resolved_path.exists():
                shutil.copymode(resolved_path, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def _update_in_place(path: Path) -> Iterator[BinaryIO]:
    """Keep the inode of `path`, which its hard links share, and roll back a failed write."""
    # Staging on the same file system detects a full disk before `path` is modified.
    with TemporaryFile(dir=path.parent) as staged:
        yield staged
        staged.seek(0)
        new_content = staged.read()
    old_content = path.read_bytes()
    try:
        _overwrite_content(path, new_content)
    except BaseException:
        _overwrite_content(path, old_content)
        raise


def _overwrite_content(path: Path, content: bytes) -> None:
    """Truncate last, so that the blocks that a rollback needs stay allocated."""
    with path.open("r+b") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
        file.truncate()


def is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe or a device. A `/dev/stdout` redirected to a file is one."""
    is_descriptor = path.absolute().parent in (Path("/dev"), Path("/dev/fd"))
    return not path.is_dir() and (is_descriptor or (path.exists() and not path.is_file()))
