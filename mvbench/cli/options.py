"""Options that several commands share."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _combine_options(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def _parse_cluster_count(text: str) -> int | str:
    if text.lower() != "auto" and not text.isdecimal():
        raise ValueError(f"Expected a positive integer or 'auto', got '{text}'.")
    return int(text) if text.isdecimal() else "auto"


def _record_debug_flag(context: click.Context, _: click.Parameter, value: bool) -> bool:
    context.meta["debug"] = value
    return value


def make_list_option(*names: str, **attributes: Any) -> Decorator:
    """Return a repeatable option whose values are joined into one comma-separated string."""
    return click.option(
        *names, multiple=True, callback=lambda _, __, values: ",".join(values), **attributes
    )


format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "markdown", "latex", "csv", "json"], case_sensitive=False),
    default="table",
    show_default=True,
    help="Format of standard output.",
)
methods_option = make_list_option(
    "--methods",
    "--method",
    required=True,
    metavar="A,B",
    help="Names, module:Class, file.py:Class or all, with optional settings: melmoe:layers=4.",
)
datasets_option = make_list_option(
    "--datasets",
    "--dataset",
    default=["quick"],
    show_default=True,
    metavar="X,Y",
    help="Names, suites or paths, with optional settings: handwritten:views=fou+fac.",
)
seeds_option = click.option(
    "--seeds", type=int, default=5, show_default=True, metavar="N", help="Run seeds 0 to N-1."
)
clusters_option = click.option(
    "--clusters",
    type=_parse_cluster_count,
    metavar="K|auto",
    help="Number of clusters, or auto to estimate it. By default, the number of classes.",
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace files that mvbench did not write."
)
figure_options = _combine_options(
    click.option("--figures", type=click.Path(), metavar="DIR", help="Write figures to DIR."),
    click.option(
        "--figure-format",
        type=click.Choice(["png", "svg", "pdf"], case_sensitive=False),
        help="File format of figures. By default png, or pdf in a paper's layout.",
    ),
    overwrite_option,
)


def make_paper_options(*layouts: str) -> Decorator:
    return _combine_options(
        click.option(
            "--layout",
            type=click.Choice(["stacked", *layouts], case_sensitive=False),
            default="stacked",
            show_default=True,
            help="Table layout. All but stacked are for a paper, with figures at column width.",
        ),
        make_list_option("--metrics", metavar="A,B", help="Metrics to show, such as acc,purity."),
        click.option("--ours", default="", metavar="[METHOD=]NAME", help="Your method's title."),
        click.option("--tex", metavar="FILE", help="Write the tables as LaTeX, and a .bib file."),
    )


limit_options = _combine_options(
    click.option("--threads", type=int, default=1, show_default=True, help="Threads per run."),
    click.option("--timeout", type=float, metavar="S", help="Time limit per run, in seconds."),
    click.option("--max-memory", metavar="SIZE", help="Memory limit per run, such as 4GB."),
    click.option(
        "--debug",
        is_flag=True,
        callback=_record_debug_flag,
        help="Fit in this process, with output, breakpoint() and a debugger. Store nothing.",
    ),
    click.option(
        "--device",
        default="cpu",
        show_default=True,
        metavar="auto|cpu|cuda[:N]|mps",
        help="Device for the fits.",
    ),
)
run_options = _combine_options(
    click.option(
        "--out",
        type=click.Path(file_okay=False),
        default="mvbench-results",
        show_default=True,
        metavar="DIR",
        help="Directory of the results store. Runs that it contains are not refitted.",
    ),
    click.option("--force", is_flag=True, help="Refit runs that are already in the store."),
    click.option("--save-embeddings", is_flag=True, help="Save each run's embedding in the store."),
    click.option("--jobs", type=int, metavar="N", help="Concurrent runs. By default, all cores."),
    limit_options,
    click.option("--scheduler", metavar="ADDRESS", help="Address of a Dask scheduler to run on."),
    format_option,
)
