"""Printing of a command's result in the format that `--format` selects."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click
import msgspec

from mvbench.files import open_output_file
from mvbench.render.table import Table

if TYPE_CHECKING:
    from mvbench.api.comparison import Comparison


def print_result(
    output_format: str, tables: Sequence[Table], rows: Sequence[Mapping[str, Any]], payload: Any
) -> None:
    """Print `payload` as JSON, `rows` as CSV, or `tables` in any other `output_format`."""
    if output_format == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(payload)).decode())
        return
    from mvbench.render import text

    if output_format == "csv":
        click.echo(text.render_csv(rows), nl=False)
        for warning in payload.get("cautions", []) if isinstance(payload, dict) else []:
            click.echo(warning, err=True)
    elif output_format == "table":
        from mvbench.render.terminal import print_table

        for index, table in enumerate(tables):
            if index:
                click.echo()
            print_table(table)
    else:
        render = text.render_markdown if output_format == "markdown" else text.render_latex
        click.echo("\n\n".join(map(render, tables)))


def print_written_paths(paths: Sequence[Path]) -> None:
    for path in paths:
        click.echo(f"Wrote {path}", err=True)


def print_and_exit(output_format: str, comparison: Comparison) -> NoReturn:
    """Print `comparison`, and exit with status 1 if a run failed, or else 0."""
    if output_format == "latex":
        click.echo(latex := comparison.to_latex())
        if r"\cite{" in latex and not comparison.files:
            with open_output_file(path := comparison.store.path / "references.bib") as file:
                file.write(comparison.to_bibtex().encode())
            print_written_paths([path])
    else:
        tables, rows = comparison.build_tables(), comparison.to_rows()
        print_result(output_format, tables, rows, comparison.to_dict())
    print_written_paths([*comparison.files, *comparison.figures])
    failed_runs = comparison.failed_runs
    logs = {(run.method, run.error): comparison.store.get_log_path(run) for run in failed_runs}
    for (method, _), log in logs.items():
        if log.exists():
            click.echo(f"The output and traceback of {method}: {log}", err=True)
    sys.exit(1 if failed_runs else 0)
