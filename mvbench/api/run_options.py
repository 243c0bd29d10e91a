"""Forwarding and documentation of the keywords that the commands share with `RunOptions`.

`document_run_options` copies the descriptions below into each command's docstring.

seeds : int or sequence of int, default=5
    N for the seeds 0 to N-1, or the seeds themselves.
clusters : int or "auto", optional
    Number of clusters. "auto" estimates it without labels. By default, the number of classes.
out : str or path, default="mvbench-results"
    Directory of the results store. Runs that it already contains are not fitted again.
force : bool, default=False
    Whether to refit runs that are already in the store.
jobs : int, optional
    Maximum number of concurrent runs. By default, all cores are used.
threads : int, default=1
    Number of threads for each run.
timeout : float, optional
    Time limit for each run, in seconds.
max_memory : float or str, optional
    Memory limit for each run, in megabytes or as a string such as "4GB".
device : str, default="cpu"
    Device for the fits: "auto", "cpu", "cuda", "cuda:N" or "mps".
scheduler : str or distributed.Client, optional
    Address or client of a Dask scheduler. By default, runs execute in local worker processes.
save_embeddings : bool, default=False
    Whether to save each run's embedding in the store.
overwrite : bool, default=False
    Whether to replace output files that mvbench did not write. An input is never replaced.
debug : bool, default=False
    Whether to fit in the calling process, propagate exceptions and store nothing.
    Cannot be combined with `scheduler`, `timeout` or `max_memory`.
progress : bool, default=True
    Whether to show progress on standard error.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from mvbench.protocol.options import RunOptions


def select_run_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the items of `arguments`, a command's `locals()`, that are fields of `RunOptions`."""
    return {f.name: arguments[f.name] for f in fields(RunOptions) if f.name in arguments}


def document_run_options[F: Callable[..., object]](function: F) -> F:
    """Replace each line `{name, name}` in the docstring of `function` with those descriptions."""
    descriptions = {m[1]: m[0] for m in re.finditer(r"(?m)^(\w+) : .*(\n .*)+", __doc__ or "")}

    def expand_line(match: re.Match[str]) -> str:
        return "\n".join(descriptions[name] for name in match[1].split(", "))

    function.__doc__ = re.sub(r"(?m)^\{(.*)\}$", expand_line, function.__doc__ or "")
    return function
