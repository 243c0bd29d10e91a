"""Measures a process's memory use, and the memory available on the machine or in a container."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_FILE = Path("/proc/self/cgroup")
# For cgroups v2 and v1: the subdirectory, the limit file, the usage file and the cache statistic.
_LAYOUTS = {
    "": ("", "memory.max", "memory.current", "inactive_file"),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def get_private_bytes(process: psutil.Process) -> int:
    """Return the resident memory of `process`, excluding mapped files such as library code."""
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


def get_available_bytes() -> int:
    """Return the minimum free memory over the machine and this process's cgroups."""
    return min([psutil.virtual_memory().available, *_iter_cgroup_free_bytes()])


def _iter_cgroup_free_bytes() -> Iterator[int]:
    for line in CGROUP_FILE.read_text().splitlines() if CGROUP_FILE.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller not in _LAYOUTS:
            continue
        subdirectory, limit, usage, cache = _LAYOUTS[controller]
        for level in (Path(group), *Path(group).parents):
            directory = CGROUP_ROOT / subdirectory / level.relative_to("/")
            # A container sees only its own level, and a level without a limit says "max".
            with suppress(OSError, ValueError):
                limit_bytes = int((directory / limit).read_text())
                used_bytes = int((directory / usage).read_text())
                statistics = (directory / "memory.stat").read_text()
                inactive = re.search(rf"^{cache} (\d+)", statistics, re.MULTILINE)
                yield limit_bytes - used_bytes + (int(inactive[1]) if inactive else 0)
