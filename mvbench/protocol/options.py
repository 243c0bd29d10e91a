"""The options that every fitting command accepts, on the command line or as keywords."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from mvbench.errors import InputError
from mvbench.execution.tasks import Limits
from mvbench.settings import Count, CountOrZero, Positive, validate_setting

MAX_SEEDS = 10_000
_MB_PER_UNIT = {"k": 1e-3, "m": 1.0, "g": 1e3, "t": 1e6, "": 1.0}


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How a plan is run. docs/running.md describes the options."""

    seeds: int | Sequence[int] = 5
    """N for seeds 0 to N-1, or the seeds themselves."""
    clusters: int | Literal["auto"] | None = None
    """By default, the number of classes."""
    out: str | os.PathLike[str] = "mvbench-results"
    force: bool = False
    jobs: int | None = None
    threads: int = 1
    timeout: float | None = None
    max_memory: float | str | None = None
    """Megabytes, or text such as "4GB"."""
    device: str = "cpu"
    scheduler: Any = None
    """A Dask scheduler's address, or a `distributed.Client`."""
    save_embeddings: bool = False
    overwrite: bool = False
    """Whether figures may replace files that mvbench did not write."""
    debug: bool = False
    """Fit in this process, propagate exceptions, and store nothing."""
    progress: bool = True

    def __post_init__(self) -> None:
        for name, value_type in (("jobs", Count), ("threads", Count), ("timeout", Positive)):
            if getattr(self, name) is not None:
                validate_setting("mvbench", name, getattr(self, name), value_type)
        if self.clusters not in (None, "auto"):
            validate_setting("mvbench", "clusters", self.clusters, Count)
        if self.debug and (self.scheduler or self.timeout or self.max_memory):
            raise InputError("--debug cannot be used with --scheduler, --timeout or --max-memory.")
        self.get_seeds()
        self.get_limits()

    def get_seeds(self) -> list[int]:
        seeds = self.seeds if isinstance(self.seeds, Sequence) else range(self.seeds)
        if not 1 <= len(seeds) <= MAX_SEEDS:
            raise InputError(f"The number of seeds is {len(seeds)}; expected 1 to {MAX_SEEDS:,}.")
        unique_seeds = dict.fromkeys(seeds)
        return [validate_setting("mvbench", "seeds", seed, CountOrZero) for seed in unique_seeds]

    def get_limits(self) -> Limits:
        megabytes = None
        if self.max_memory is not None:
            text = str(self.max_memory).strip()
            size = re.fullmatch(r"(\d+\.?\d*) *([kmgt]?)(i?)b?", text.lower())
            if not size or not float(size[1]):
                raise InputError(
                    f"max_memory is '{text}'; expected an amount of memory, as in 4GB."
                )
            binary_factor = 1.024 ** " kmgt".index(size[2]) if size[3] else 1
            megabytes = float(size[1]) * _MB_PER_UNIT[size[2]] * binary_factor
        return Limits(threads=self.threads, timeout=self.timeout, max_memory_mb=megabytes)
