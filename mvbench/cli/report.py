import sys
from typing import Any

import click

from mvbench.cli.options import format_option, overwrite_option
from mvbench.cli.publishing import data_option, rerun_option, results_argument


@click.command()
@results_argument
@click.option(
    "--site",
    required=True,
    type=click.Path(file_okay=False),
    metavar="DIR",
    help="Output directory.",
)
@click.option(
    "--markdown",
    type=click.Path(dir_okay=False),
    metavar="FILE",
    help="Output file of the Markdown leaderboard. By default, LEADERBOARD.md in the site.",
)
@click.option(
    "--against",
    metavar="METHOD",
    help="Reference of the pairwise tests. By default, the top method.",
)
@click.option(
    "--repository",
    default="",
    metavar="URL",
    help="Repository URL, for the site's links to the docs, the code and submissions.",
)
@rerun_option
@data_option
@overwrite_option
@format_option
def report(results: tuple[str, ...], output_format: str, **arguments: Any) -> None:
    """Build a leaderboard site from stores and packs."""
    import mvbench
    from mvbench.cli.output import print_result, print_written_paths

    result = mvbench.report(*results, **arguments)
    print_result(output_format, result.build_tables(), result.to_rows(), result.to_dict())
    print_written_paths([result.index, result.markdown])
    if any(check and check.status == "unchecked" for check in result.leaderboard.checks):
        message = "Some datasets are unavailable, so their runs are unchecked and have no plots."
        click.echo(f"{message} Pass their paths with --data.", err=True)
    if failed_checks := result.failed_checks:
        message = f"Runs that failed their check, and are not ranked: {len(failed_checks)}."
        click.echo(f"{message} `mvbench verify` lists the reasons.", err=True)
    sys.exit(1 if failed_checks else 0)
