"""Error handling for corrupt files, and size checks that run before decompression."""

import errno
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any
from zipfile import ZipFile

from mvbench.data.limits import MAX_BYTES, MAX_VALUES, check_limit
from mvbench.errors import InputError

_RESOURCE_ERRNOS = (errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# HDF5 and Arrow's codecs report a failed allocation as an `OSError` without an errno.
_ALLOCATION_FAILURE = re.compile(r"(?i)allocation (failed|error)|(insufficient|out of) memory")
_HDF5_FILTER_FAILURE = "filter returned failure"


@contextmanager
def wrap_parse_errors(format_name: str) -> Iterator[None]:
    """Convert a parser's exceptions to `InputError`, with `format_name` in the message.

    Parsers raise exceptions of almost any type on corrupt input. Permission and resource errors
    propagate.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError, PermissionError, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _RESOURCE_ERRNOS:
            raise
        detail = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        if isinstance(error, OSError) and _ALLOCATION_FAILURE.search(detail):
            raise MemoryError(detail) from None
        if _HDF5_FILTER_FAILURE in detail:
            raise InputError(
                "HDF5 cannot decompress a chunk, and does not report why: "
                "either there is not enough memory, or the file is corrupt."
            ) from None
        raise InputError(
            f"The file is truncated, corrupt or not {format_name} ({detail})."
        ) from None


@contextmanager
def report_memory_error(source: object) -> Iterator[None]:
    """Convert `MemoryError` to an `InputError` that names `source`.

    Use it outside the readers, which skip an optional file that raises `InputError`.
    """
    try:
        yield
    except MemoryError as error:
        detail = f" ({error})" if str(error) else ""
        raise InputError(
            f"There is not enough memory to read {source}{detail}. "
            "Free some memory, raise the process's memory limit, or use a smaller file."
        ) from None


def check_zip(archive: ZipFile) -> None:
    """Raise `InputError` if the uncompressed size of `archive` exceeds `MAX_BYTES`."""
    check_limit(sum(m.file_size for m in archive.infolist()), MAX_BYTES, "uncompressed bytes")


def require_h5py() -> None:
    """Raise `InputError` if h5py is absent, as on a Python for which it has no wheel."""
    if find_spec("h5py") is None:
        raise InputError(
            "This is an HDF5 file, which needs h5py. mvbench installs h5py only on Python 3.14. "
            "Install mvbench on Python 3.14, or run `pip install h5py` if it has a build for your "
            "Python. MATLAB can also save the file without HDF5, with `save -v7`."
        )


def check_hdf5(file: Any) -> None:
    """Raise `InputError` if the `h5py.File` `file` exceeds the limits or links to another file."""
    import h5py

    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    n_values = n_bytes = 0
    for name, link in links.items():
        item: Any = file[name] if isinstance(link, h5py.HardLink) else None
        is_array = isinstance(item, h5py.Dataset)
        if isinstance(link, h5py.ExternalLink) or (is_array and (item.external or item.is_virtual)):
            raise InputError(f"'{name}' links to another file. External links are not supported.")
        if is_array and item.size:
            n_values, n_bytes = n_values + item.size, n_bytes + item.nbytes
    check_limit(n_bytes, MAX_BYTES, "uncompressed bytes")
    check_limit(n_values, MAX_VALUES, "values")
