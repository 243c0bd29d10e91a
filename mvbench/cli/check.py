import sys
from typing import Any

import click

from mvbench.cli import options


@click.command()
@click.argument("method")
@options.make_list_option(
    "--sorted-rows",
    metavar="X,Y",
    help="Datasets on which to also compare the ACC on class-sorted rows and on shuffled rows.",
)
@options.seeds_option
@options.limit_options
@options.format_option
def check(method: str, output_format: str, timeout: float | None, **arguments: Any) -> None:
    """Run the contract checks on a method."""
    from dataclasses import asdict

    import mvbench
    from mvbench.cli.output import print_result

    arguments |= {"timeout": timeout} if timeout else {}
    report = mvbench.check(method, **arguments)
    rows = report.row_order or [asdict(result) for result in report.checks]
    print_result(output_format, report.build_tables(), rows, report)
    sys.exit(1 if report.failures else 0)
