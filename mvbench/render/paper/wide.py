"""Tables with one column group per dataset, split into parts that each fit on a page."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise, product, starmap

from mvbench.render.table import Entry, Table

MAX_COLUMNS, MAX_ROWS = 9, 45

type TableRow = Sequence[Entry | str]


def build_wide_tables(
    title: str,
    labels: Sequence[str],
    sections: Sequence[Sequence[TableRow]],
    columns: Mapping[str, Mapping[str, TableRow]],
    notes: Sequence[str],
) -> list[Table]:
    """Return a table split into parts of at most `MAX_ROWS` rows and `MAX_COLUMNS` data columns.

    `sections` has the label cells of each row, whose headings are `labels`.
    `columns[dataset][heading]` has one entry per row. The last part gets `notes`.
    """
    row_labels = [row for section in sections for row in section]
    section_ranges = list(starmap(range, pairwise(accumulate(map(len, sections), initial=0))))
    width = max(map(len, columns.values()), default=1)
    row_chunks = _split_evenly(range(len(row_labels)), MAX_ROWS)
    dataset_chunks = _split_evenly(list(columns), max(MAX_COLUMNS // width, 1))
    n_parts, tables = len(row_chunks) * len(dataset_chunks), []
    for part, (indices, datasets) in enumerate(product(row_chunks, dataset_chunks), start=1):
        keys = [(dataset, heading) for dataset in datasets for heading in columns[dataset]]
        rows = {i: [*row_labels[i], *(columns[d][h][i] for d, h in keys)] for i in indices}
        chunk = [[rows[i] for i in section if i in rows] for section in section_ranges]
        table = Table(
            title=f"{title}, part {part} of {n_parts}" if n_parts > 1 else title,
            header=[*labels, *(heading if width > 1 else d for d, heading in keys)],
            top_header=[*[""] * len(labels), *(d for d, _ in keys)] if width > 1 else (),
            sections=[section for section in chunk if section],
            n_labels=len(labels),
            notes=notes if part == n_parts else (),
        )
        tables.append(table)
    return tables


def _split_evenly[T](items: Sequence[T], max_size: int) -> list[Sequence[T]]:
    """Split `items` into the fewest chunks of at most `max_size`, with nearly equal sizes."""
    n_chunks = max(-(-len(items) // max_size), 1)
    bounds = (-(-len(items) * i // n_chunks) for i in range(n_chunks + 1))
    return [items[start:stop] for start, stop in pairwise(bounds)]
