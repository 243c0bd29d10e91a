from typing import Any

import click

from mvbench.cli import options


def _parse_grid(
    _: click.Context, __: click.Parameter, axes: tuple[str, ...]
) -> dict[str, list[str]]:
    grid: dict[str, list[str]] = {}
    for axis in axes:
        key, _equals, values = axis.partition("=")
        if not key.strip() or not values.strip(", "):
            raise click.BadParameter(f"Expected KEY=V1,V2, such as layers=1,2,4, got '{axis}'.")
        items = (value.strip() for value in values.split(",") if value.strip())
        grid.setdefault(key.strip().replace("-", "_"), []).extend(items)
    return grid


@click.command()
@click.option("--method", required=True, metavar="A", help="The method, as in `compare`.")
@options.datasets_option
@options.make_list_option(
    "--study", metavar="NAME", help="Studies to run, from `mvbench info METHOD`. By default, all."
)
@click.option(
    "--vary",
    multiple=True,
    callback=_parse_grid,
    metavar="KEY=V1,V2",
    help="Values to try for a setting. Repeat the option for a grid.",
)
@options.seeds_option
@options.clusters_option
@options.make_paper_options("paper")
@options.figure_options
@options.run_options
def ablate(output_format: str, **arguments: Any) -> None:
    """Run ablation and sensitivity studies of a method."""
    import mvbench
    from mvbench.cli.output import print_and_exit

    print_and_exit(output_format, mvbench.ablate(**arguments))
