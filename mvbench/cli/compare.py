from typing import Any

import click

from mvbench.cli import options


def _parse_rates(text: str) -> list[float]:
    return [float(rate) for rate in text.split(",")]


def _make_rate_option(name: str, help_text: str) -> options.Decorator:
    return click.option(name, type=_parse_rates, metavar="R,R", help=help_text)


@click.command()
@options.methods_option
@options.datasets_option
@options.seeds_option
@options.clusters_option
@_make_rate_option("--missing", "Fractions of samples with missing views.")
@_make_rate_option("--noise", "Fractions of a view's rows to replace with noise.")
@_make_rate_option("--unaligned", "Fractions of rows to misalign between views.")
@options.make_paper_options("paper", "times", "datasets", "significance")
@options.figure_options
@options.run_options
def compare(output_format: str, **arguments: Any) -> None:
    """Run methods on datasets, and print a table of scores."""
    import mvbench
    from mvbench.cli.output import print_and_exit

    arguments |= {name: arguments[name] or () for name in ("missing", "noise", "unaligned")}
    print_and_exit(output_format, mvbench.compare(**arguments))
