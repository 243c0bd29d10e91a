"""`Table`: plain text for every output format. Each renderer escapes the text itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from typing import Literal


@dataclass(frozen=True)
class Entry:
    """One table cell."""

    text: str
    emphasis: Literal["best", "second", "problem", "quiet"] | None = None
    cite_key: str = ""
    """A BibTeX key, which LaTeX cites after the text."""
    is_tied: bool = False
    """Whether the score does not differ significantly from the best. It is shown in italics."""


type Row = list[Entry | str]


@dataclass(frozen=True, kw_only=True)
class Table:
    """A table for display.

    Each item of `sections` is a sequence of rows, and a rule separates the sections. The first
    `n_labels` columns hold left-aligned text, and the others hold numbers.
    """

    header: Sequence[str]
    sections: Sequence[Sequence[Sequence[Entry | str]]]
    n_labels: int = 1
    title: str = ""
    notes: Sequence[str] = ()
    top_header: Sequence[str] = ()
    """An optional upper heading for each column. Equal adjacent headings are merged."""

    def get_spans(self) -> list[tuple[str, int]]:
        """Return (heading, column count) for each merged heading of `top_header`."""
        return [(title, len(list(columns))) for title, columns in groupby(self.top_header)]

    def flatten_header(self, separator: str = " ") -> list[str]:
        """Join `top_header` and `header` with `separator`, for formats with one header row."""
        pairs = zip_longest(self.top_header, self.header, fillvalue="")
        return [separator.join(filter(None, pair)) for pair in pairs]

    def get_entries(self) -> list[list[list[Entry]]]:
        """Return `sections` with every string converted to an `Entry`."""
        return [
            [[Entry(item) if isinstance(item, str) else item for item in row] for row in section]
            for section in self.sections
        ]

    def get_rows(self) -> list[list[Entry]]:
        """Return the rows of `get_entries`, with the sections concatenated."""
        return [row for section in self.get_entries() for row in section]
