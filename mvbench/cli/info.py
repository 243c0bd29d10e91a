import click

from mvbench.cli import options


@click.command()
@click.argument("name", metavar="NAME|PATH")
@click.option(
    "--write-toml",
    is_flag=True,
    help="Write the inferred settings of a data directory to its dataset.toml, for editing.",
)
@options.format_option
def info(name: str, write_toml: bool, output_format: str) -> None:
    """Describe a method, a dataset, a suite or a data path."""
    import mvbench
    from mvbench.cli.output import print_result, print_written_paths
    from mvbench.render.info import build_info_tables, flatten_fields

    fields = mvbench.info(name, write_toml=write_toml)
    if not write_toml:
        print_result(output_format, build_info_tables(fields), [flatten_fields(fields)], fields)
        return
    if output_format == "json":
        print_result(output_format, [], [], fields)
    else:
        click.echo(fields["text"])
    print_written_paths([fields["path"]])
