import sys
from typing import Any

import click

from mvbench.cli.options import format_option
from mvbench.cli.publishing import data_option, rerun_option, results_argument


@click.command()
@results_argument
@rerun_option
@data_option
@click.option(
    "--strict",
    is_flag=True,
    help="Also exit with status 1 if a run is unchecked or a submission is unranked.",
)
@format_option
def verify(results: tuple[str, ...], strict: bool, output_format: str, **arguments: Any) -> None:
    """Recompute every stored score from its predicted labels."""
    import mvbench
    from mvbench.cli.output import print_result

    result = mvbench.verify(*results, **arguments)
    print_result(output_format, result.build_tables(), result.to_rows(), result.to_dict())
    sys.exit(1 if result.failed or (strict and not result.passed) else 0)
