import shlex

import click


@click.command()
@click.argument("name")
@click.option("--dataset", is_flag=True, help="Create a dataset plugin instead of a method plugin.")
@click.option("--program", is_flag=True, help="Create an external program instead of a package.")
def new(name: str, dataset: bool, program: bool) -> None:
    """Create a plugin or an external program in the directory NAME."""
    import mvbench

    directory = shlex.quote(f"./{mvbench.new(name, dataset=dataset, program=program)}")
    click.echo(f"Wrote {directory}. Next:\n")
    if program:
        click.echo(f"    mvbench check {name}/{name}.toml")
    else:
        click.echo(f"    pip install -e {directory}")
        click.echo(f"    mvbench {'info' if dataset else 'check'} {name}")
