"""The `Sheet` protocol for an unparsed text file or worksheet, and functions on its rows."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple, Protocol

from mvbench.data.matrix import Array
from mvbench.data.readers.tables.cells import DecimalSeparator

_HEAD_ROWS = 60
_HEAD_CELLS = 3000


class Row(NamedTuple):
    number: int
    """The 1-based line or row number, as an editor or a spreadsheet program shows it."""
    cells: list[str]
    last_line: int
    """Greater than `number` if a quoted cell contains a line break."""


class Sheet(Protocol):
    """A grid of cells whose header and column types are not yet known."""

    name: str
    location: str
    """The name of the sheet in messages."""

    @property
    def delimiter(self) -> str:
        """The field delimiter, or "" for a worksheet."""

    def iter_rows(self, start: int = 1) -> Iterator[Row]:
        """Yield the rows from row number `start`, with each cell as stripped text."""

    def read_columns(
        self, start: int, width: int, text_indices: Collection[int], decimal: DecimalSeparator
    ) -> list[Array]:
        """Return the `width` columns of the rows from row number `start`.

        A column has a float dtype if the parser can convert it with the separator `decimal` and its
        index is not in `text_indices`. Otherwise it has dtype object.
        """


def read_head(sheet: Sheet) -> list[Row]:
    """Return the first non-empty rows of `sheet`, enough to infer its layout."""
    rows: list[Row] = []
    for row in islice((row for row in sheet.iter_rows() if any(row.cells)), _HEAD_ROWS):
        rows.append(row)
        if len(rows) >= _HEAD_ROWS // 4 and len(rows) * len(row.cells) > _HEAD_CELLS:
            break
    return rows


def get_modal_width(rows: list[Row]) -> int:
    """Return the most common length in the second half of `rows`, which excludes any title."""
    return Counter(len(row.cells) for row in rows[len(rows) // 2 :]).most_common(1)[0][0]


def iter_body_rows(sheet: Sheet, start: int, width: int) -> Iterator[Row]:
    """Yield the data rows from row number `start`.

    Blank lines are skipped unless `width` is 1, where a blank line is a missing value.
    """
    return (row for row in sheet.iter_rows(start) if row.cells or width == 1)
