from typing import Any

import click

from mvbench.cli.options import make_list_option
from mvbench.cli.publishing import results_argument


@click.command()
@results_argument
@click.option(
    "--to", required=True, type=click.Path(file_okay=False), metavar="DIR", help="Output directory."
)
@make_list_option("--methods", "--method", metavar="A,B", help="Methods to pack. By default, all.")
@click.option("--overwrite", is_flag=True, help="Allow a pack to lose runs that none replace.")
def pack(results: tuple[str, ...], **arguments: Any) -> None:
    """Write one pack file per method, to publish or submit."""
    import mvbench

    for path in mvbench.pack(*results, **arguments):
        click.echo(path)
