"""Reader for MATLAB files: versions 4 to 7 with SciPy, and version 7.3 (HDF5) with h5py."""

import struct
import zlib
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatlabFunction, MatlabObject, MatlabOpaque, matfile_version

from mvbench.data.limits import MAX_BYTES, MAX_DEPTH, MAX_VALUES, check_limit
from mvbench.data.readers.formats import variables
from mvbench.data.readers.formats.validation import require_h5py, wrap_parse_errors
from mvbench.data.readers.settings import FileSettings
from mvbench.data.readers.source_table import SourceTable
from mvbench.errors import InputError

_HEADER_BYTES = 128
_MATRIX_TAG, _COMPRESSED_TAG = 14, 15


def read_matlab_tables(source: Path | BinaryIO, settings: FileSettings) -> list[SourceTable]:
    """Return a table for each variable in `source`, and an ignored one for any trailing bytes."""
    trailing_bytes = 0
    file = source.open("rb") if isinstance(source, Path) else source
    with file, wrap_parse_errors("a MATLAB file"):
        version = matfile_version(file)[0]
        if version == 2:
            require_h5py()
            from mvbench.data.readers.formats.matlab_hdf5 import read_variables

            workspace = read_variables(file)
        elif version == 1:
            trimmed_file, trailing_bytes = _strip_trailing_bytes(file)
            workspace = _load_variables(trimmed_file)
        else:
            workspace = _load_variables(file)
    tables = variables.convert_variables(workspace, "matlab")
    if trailing_bytes:
        name = f"{trailing_bytes:,} bytes after the last variable"
        tables.append(SourceTable(name=name, location=name, role="ignore"))
    return tables


def _strip_trailing_bytes(file: BinaryIO) -> tuple[BinaryIO, int]:
    """Return `file` without the bytes after its last variable, and the number of those bytes.

    Also check the size in each variable's tag against the limits, before anything is decompressed.
    """
    end = file.seek(0, 2)
    file.seek(_HEADER_BYTES - 2)
    tag = struct.Struct("<II" if file.read(2) == b"IM" else ">II")
    total_size = 0
    while (start := file.tell()) < end:
        data_type, stored_size = tag.unpack(file.read(tag.size).ljust(tag.size, b"\0"))
        if data_type not in (_MATRIX_TAG, _COMPRESSED_TAG) and total_size:
            file.seek(0)
            file = BytesIO(file.read(start))
            break
        if start + tag.size + stored_size > end:
            raise InputError("The file is truncated in the middle of a variable.")
        unpacked_size = stored_size
        if data_type == _COMPRESSED_TAG:
            inner_tag = zlib.decompressobj().decompress(file.read(1024), tag.size)
            _, unpacked_size = tag.unpack(inner_tag)
        check_limit(total_size := total_size + unpacked_size, MAX_BYTES, "uncompressed bytes")
        file.seek(start + tag.size + stored_size)
    if total_size > MAX_VALUES:
        dense_shapes = [shape for _, shape, data_type in whosmat(file) if data_type != "sparse"]
        check_limit(sum(map(prod, dense_shapes)), MAX_VALUES, "values")
    return file, end - start


def _load_variables(file: BinaryIO) -> variables.Variables:
    contents = loadmat(file, spmatrix=False)
    names = [name for name in contents if not name.startswith("__")]
    return {name: _convert_value(contents[name], 0) for name in names}


def _convert_value(value: Any, depth: int) -> variables.Value:
    check_limit(depth, MAX_DEPTH, "levels of nested cell arrays and structs")
    if sparse.issparse(value):
        # Out-of-range indices would crash SciPy's compiled code later.
        if value.format == "csc":
            value.check_format()
        return value.tocsc()
    is_object = isinstance(value, MatlabFunction | MatlabObject | MatlabOpaque)
    if is_object or not isinstance(value, np.ndarray):
        return variables.MATLAB_OBJECT
    if fields := value.dtype.names:
        structs = [{f: _convert_value(item[f], depth + 1) for f in fields} for item in value.flat]
        return variables.collapse_cell_array(structs)
    if value.dtype == object:
        members = [_convert_value(member, depth + 1) for member in value.ravel(order="F")]
        return variables.collapse_cell_array(members)
    return value
