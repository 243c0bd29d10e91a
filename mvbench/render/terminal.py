"""Printing of a `Table` on the terminal."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from mvbench.render.table import Entry, Table
from mvbench.render.text import sanitise_line

_STYLES = {"best": "bold green", "problem": "red", "quiet": "dim"}
_TEXT_WIDTH = 100
_NUMERIC_WIDTH = 250


def print_table(table: Table) -> None:
    is_text_only = table.n_labels == len(table.header)
    pipe_width = _TEXT_WIDTH if is_text_only else _NUMERIC_WIDTH
    console = Console(highlight=False, width=None if sys.stdout.isatty() else pipe_width)
    sections, rows = table.get_entries(), table.get_rows()
    rich_table = RichTable(
        box=box.SIMPLE_HEAD, show_header=any(table.header), pad_edge=False, show_edge=False
    )
    has_star = [any(row[i].emphasis == "best" for row in rows) for i in range(len(table.header))]
    top_titles = [text for title, n in table.get_spans() for text in (title, *[""] * (n - 1))]
    for index, title in enumerate(table.header):
        lines = [*top_titles[index : index + 1], title]
        heading = Text("\n".join(sanitise_line(line) + " " * has_star[index] for line in lines))
        if index < table.n_labels:
            rich_table.add_column(heading, overflow="fold")
        else:
            rich_table.add_column(heading, justify="right", no_wrap=True)
    for index, section in enumerate(sections):
        if index and len(rows) > len(sections):
            rich_table.add_row()
        for row in section:
            rich_table.add_row(*map(_format_entry, row, has_star, strict=True))
    if table.title:
        console.print(Text(sanitise_line(table.title), style="bold"), soft_wrap=True)
    # Numbers are never truncated. On a narrow terminal, padding is removed, then text is wrapped.
    full_width = console.measure(rich_table, options=console.options.update_width(1000)).maximum
    if full_width > console.width and not is_text_only:
        rich_table.padding = (0, 0)
    with console.capture() as capture:
        console.print(rich_table)
    print(*map(str.rstrip, capture.get().splitlines()), sep="\n", flush=True)
    if table.notes:
        console.print()
    for note in table.notes:
        console.print(Text(sanitise_line(note), style="dim"), soft_wrap=True)


def _format_entry(entry: Entry, column_has_stars: bool) -> Text:
    """Style `entry`. An asterisk marks the best value, for terminals without colour."""
    star = "*" if entry.emphasis == "best" else " " * column_has_stars
    return Text(sanitise_line(entry.text) + star, style=_STYLES.get(entry.emphasis or "", ""))
