"""Arguments and options that `report`, `pack` and `verify` share."""

import os

import click

from mvbench.settings import ParsedName


def _parse_user_data(
    _: click.Context, __: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    paths_by_name: dict[str, str] = {}
    for text in values:
        name, _equals, path = text.partition("=")
        # The "=" may belong to the path, or to a setting as in `cells.csv:labels=type`.
        is_path = os.path.exists(text) or os.path.exists(ParsedName.parse(text).name)  # noqa: PTH110
        paths_by_name |= {text: text} if is_path or not path or ":" in name else {name: path}
    return paths_by_name


results_argument = click.argument("results", nargs=-1, required=True, type=click.Path())
rerun_option = click.option(
    "--rerun",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Refit the seeds of N random datasets, and of at least one for each method.",
)
data_option = click.option(
    "--data",
    multiple=True,
    callback=_parse_user_data,
    metavar="[NAME=]PATH",
    help="Path of the dataset that the results call NAME. May be repeated.",
)
