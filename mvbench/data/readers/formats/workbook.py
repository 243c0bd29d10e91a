"""Reader for the visible worksheets of Excel and OpenDocument workbooks."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from mvbench.data.limits import MAX_SHEET_CELLS, check_limit
from mvbench.data.matrix import Array
from mvbench.data.readers.formats.sheets import convert_sheet
from mvbench.data.readers.formats.validation import check_zip, wrap_parse_errors
from mvbench.data.readers.names import is_metadata_name
from mvbench.data.readers.settings import FileSettings
from mvbench.data.readers.source_table import SourceTable
from mvbench.data.readers.tables.cells import DecimalSeparator, format_cell
from mvbench.data.readers.tables.sheet import Row

_EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


class Worksheet:
    """Implementation of the `Sheet` protocol for one worksheet."""

    delimiter = ""

    def __init__(self, workbook: CalamineWorkbook, name: str) -> None:
        self.workbook, self.name, self.location = workbook, name.strip(), f"sheet '{name}'"
        self._title = name

    @cached_property
    def _cells(self) -> list[list[Any]]:
        with wrap_parse_errors("a workbook"):
            return self.workbook.get_sheet_by_name(self._title).to_python(skip_empty_area=False)

    def iter_rows(self, start: int = 1) -> Iterator[Row]:
        for number, cells in enumerate(self._cells[start - 1 :], start):
            yield Row(number, list(map(format_cell, cells)), number)

    def read_columns(
        self, start: int, width: int, text_indices: Collection[int], decimal: DecimalSeparator
    ) -> list[Array]:
        columns = []
        for index, cells in enumerate(zip(*self._cells[start - 1 :], strict=True)):
            is_numeric = index not in text_indices and set(map(type, cells)) <= {float, int, bool}
            values = map(format_cell, cells) if index in text_indices else cells
            columns.append(np.fromiter(values, float if is_numeric else object))
        return columns


def read_workbook_tables(path: Path, settings: FileSettings) -> Iterator[SourceTable]:
    with wrap_parse_errors("a workbook"):
        if is_zipfile(path):
            _check_size(path)
        workbook = CalamineWorkbook.from_path(path)
    titles = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    for title in titles:
        sheet = Worksheet(workbook, title)
        # In a directory, settings can also refer to a sheet by the stem of its file.
        names = [sheet.name, f"{path.stem}.{sheet.name}", *[path.stem] * (len(titles) == 1)]
        is_requested = any(settings.is_requested(name, sheet.location) for name in names)
        if all(settings.is_skipped(name, sheet.location) for name in names):
            yield SourceTable(name=sheet.name, location=sheet.location, role="ignore")
        else:
            is_metadata = len(titles) == 1 and is_metadata_name(path.stem)
            yield convert_sheet(sheet, settings, is_requested or is_metadata)


def _check_size(path: Path) -> None:
    """Raise `InputError` if the extent of a sheet in `path` exceeds `MAX_SHEET_CELLS`.

    Sheets are loaded as dense grids, so a single distant cell costs as much as a full sheet.
    """
    with ZipFile(path) as archive:
        check_zip(archive)
        for name in archive.namelist():
            if extent := _EXTENT.search(archive.open(name).read(4096)):
                letters = enumerate(reversed(extent[1]))
                n_columns = sum((letter - ord("A") + 1) * 26**power for power, letter in letters)
                check_limit(n_columns * int(extent[2]), MAX_SHEET_CELLS, "cells in a sheet")
