"""The user's cache directory, which stores downloads and the arrays derived from them."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from mvbench.data.matrix import Array
from mvbench.files import write_atomically


def get_cache_directory() -> Path:
    return Path(os.environ.get("MVBENCH_CACHE") or user_cache_path("mvbench")).expanduser()


@contextmanager
def lock_file(path: Path) -> Iterator[None]:
    """Hold an inter-process lock on `path`, blocking until it is acquired."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        yield


def load_cached_arrays(key: str, build: Callable[[], dict[str, Array]]) -> dict[str, Array]:
    """Return the arrays cached under `key`, calling `build` on a cache miss.

    Parameters
    ----------
    key : str
        The stem of the cache file. It must change whenever `build` or its inputs change.
    build : callable
        Computes the arrays. It takes no arguments.

    Returns
    -------
    dict of str to ndarray
        The arrays by name.
    """
    path = get_cache_directory() / "derived" / f"{key}.npz"
    with suppress(OSError, EOFError, ValueError, BadZipFile), np.load(path) as archive:
        return dict(archive)
    arrays = build()
    # If the cache is full or read-only, the arrays are rebuilt on the next call.
    with suppress(OSError), lock_file(path), write_atomically(path) as file:
        np.savez(file, **cast(Any, arrays))
    return arrays
