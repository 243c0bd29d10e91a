import click

from mvbench.cli import options


@click.command()
@click.argument("kind", required=False, type=click.Choice(["methods", "datasets", "suites"]))
@options.format_option
def list(kind: str | None, output_format: str) -> None:
    """List the installed methods, datasets and suites."""
    import mvbench
    from mvbench.cli.output import print_result
    from mvbench.render.info import build_list_tables, flatten_fields

    entries = mvbench.list(kind)
    rows = [flatten_fields(entry) for entry in entries]
    print_result(output_format, build_list_tables(entries), rows, entries)
