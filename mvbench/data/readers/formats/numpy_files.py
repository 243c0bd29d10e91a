"""Readers for NumPy's `.npy` and `.npz` files. They never unpickle data."""

from math import prod
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from numpy.lib import format as npy
from scipy import sparse

from mvbench.data.limits import MAX_VALUES, check_limit
from mvbench.data.readers.formats.validation import check_zip, wrap_parse_errors
from mvbench.data.readers.formats.variables import UnreadableValue, Variables, convert_variables
from mvbench.data.readers.settings import FileSettings
from mvbench.data.readers.source_table import SourceTable
from mvbench.errors import InputError

_PICKLE = UnreadableValue(
    "a pickle of Python objects, which could run code: "
    "save each view as an array of numbers, and text with .astype(str)"
)


def read_npy_tables(path: Path, settings: FileSettings) -> list[SourceTable]:
    with wrap_parse_errors("a NumPy array"), path.open("rb") as file:
        return convert_variables(_load_variables({path.stem: file}), "numpy")


def read_npz_tables(path: Path, settings: FileSettings) -> list[SourceTable]:
    with wrap_parse_errors("a NumPy archive"), ZipFile(path) as archive:
        check_zip(archive)
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        files = {name.removesuffix(".npy"): archive.open(name) for name in names}
        variables = _load_variables(files)
        if {"format", "shape", "data"} <= set(variables):
            matrix = sparse.load_npz(path)
            if matrix.format in ("csr", "csc", "bsr"):
                matrix.check_format()
            variables = {path.stem: sparse.coo_array(matrix)}
    pickled_names = [name for name, value in variables.items() if value is _PICKLE]
    if pickled_names and not settings.views:
        raise InputError(f"'{pickled_names[0]}' is {_PICKLE.reason}.")
    return convert_variables(variables, "numpy")


def _load_variables(files: dict[str, IO[bytes]]) -> Variables:
    """Read the array in each of `files`, after checking the total size in their headers."""
    headers = {}
    for name, file in files.items():
        is_version_1 = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        headers[name] = read_header(file)
        file.seek(0)
    check_limit(sum(prod(shape) for shape, _, _ in headers.values()), MAX_VALUES, "values")
    return {
        name: _PICKLE if dtype.hasobject else npy.read_array(files[name])
        for name, (_, _, dtype) in headers.items()
    }
