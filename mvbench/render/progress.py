"""Progress on standard error: a bar on a terminal, and otherwise one line per run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from mvbench.render.scores import format_percent, format_seconds
from mvbench.render.text import sanitise_line
from mvbench.results.table import METRIC_TITLES
from mvbench.store.record import Run


@contextmanager
def show_progress(total: int, n_cached: int) -> Iterator[Callable[[Run], None]]:
    """Yield a callback for each of `total` finished runs. `n_cached` runs are already stored."""
    if not total:
        yield lambda run: None
        return
    heading = f"Fitting {total} run{'s' * (total > 1)}"
    heading += f" ({n_cached} more are stored)" if n_cached else ""
    if not sys.stderr.isatty():
        print_line, counter = partial(print, file=sys.stderr, flush=True), count(1)
        print_line(heading)
        yield lambda run: print_line(f"[{next(counter)}/{total}] {_format_run(run)}")
        return

    console = Console(stderr=True)
    latest_column = TextColumn("{task.fields[latest]}", style="dim", markup=False)
    columns = (heading, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), latest_column)
    with Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("", total=total, latest="")

        def advance_bar(run: Run) -> None:
            if run.failed:
                console.print(Text(_format_run(run)), style="red")
            bar.update(task, advance=1, latest=sanitise_line(f"{run.method} on {run.dataset}"))

        yield advance_bar


def _format_run(run: Run) -> str:
    if run.status == "ok":
        metric, value = next(iter(run.metrics.items()))
        score = f"{METRIC_TITLES[metric]} {format_percent(value)}"
        outcome = f"{score} in {format_seconds(run.fit_seconds)}"
    else:
        outcome = f"{run.status}. {run.error}"
    return sanitise_line(f"{run.method} on {run.dataset}, seed {run.seed}: {outcome}")
