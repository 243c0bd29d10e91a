from typing import Any

import click

from mvbench.cli import options


@click.command()
@options.methods_option
@options.datasets_option
@click.option(
    "--trials",
    type=int,
    default=12,
    show_default=True,
    metavar="N",
    help="Number of trials per method, including its default settings.",
)
@options.make_list_option(
    "--report-on",
    metavar="Z",
    help="Held-out datasets on which to score the setting selected on --datasets. Without them, "
    "each dataset gets its own setting, flagged as chosen with labels.",
)
@click.option("--metric", default="acc", show_default=True, help="Metric to maximise.")
@click.option(
    "--trial-seeds",
    type=int,
    default=1,
    show_default=True,
    metavar="N",
    help="Number of seeds per trial. They are disjoint from those of --seeds.",
)
@options.seeds_option
@options.clusters_option
@options.figure_options
@options.run_options
def tune(output_format: str, **arguments: Any) -> None:
    """Search each method's settings with an equal number of trials."""
    import mvbench
    from mvbench.cli.output import print_and_exit

    print_and_exit(output_format, mvbench.tune(**arguments))
