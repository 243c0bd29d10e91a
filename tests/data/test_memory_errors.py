"""A valid file that does not fit in memory is not reported as corrupt."""

import errno
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pyarrow as pa
import pytest
import rdata
from scipy.io import savemat

from mvbench import InputError
from mvbench.toolkit.datasets import FileSettings, read_matlab, read_r_objects

WRITERS = {
    "npy": lambda path, table: np.save(path, table.to_numpy()),
    "npz": lambda path, table: np.savez(path, x=table.to_numpy()),
    "mat": lambda path, table: savemat(path, {"x": table.to_numpy()}),
    "rds": lambda path, table: rdata.write_rds(path, table.to_numpy()),
    "parquet": lambda path, table: table.to_parquet(path),
    "csv": lambda path, table: table.to_csv(path),
}
MATLAB_PARSER = "mvbench.data.readers.formats.matlab._load_variables"
NUMPY_PARSER = "numpy.lib.format.read_array"
PARQUET_PARSER = "pyarrow.parquet.ParquetFile.read"


@pytest.mark.parametrize(
    ("suffix", "parser", "error"),
    [
        ("npy", NUMPY_PARSER, MemoryError("Unable to allocate 76.3 MiB")),
        ("npy", NUMPY_PARSER, OSError(errno.ENOMEM, "Cannot allocate memory")),
        ("npz", NUMPY_PARSER, MemoryError()),
        ("mat", MATLAB_PARSER, MemoryError()),
        ("mat", MATLAB_PARSER, OSError("Can't read data (memory allocation failed for chunk)")),
        ("mat", MATLAB_PARSER, OSError("Can't read data (filter returned failure during read)")),
        ("rds", "rdata.parser.parse_file", MemoryError()),
        ("parquet", PARQUET_PARSER, pa.ArrowMemoryError("malloc of size 64 failed")),
        ("parquet", PARQUET_PARSER, OSError("ZSTD decompression failed: Allocation error")),
        ("csv", "pyarrow.csv.read_csv", pa.ArrowMemoryError("malloc of size 64 failed")),
    ],
)
def test_error_message_reports_out_of_memory(
    suffix, parser, error, frames, get_error_message, monkeypatch
):
    WRITERS[suffix](path := f"a.{suffix}", frames["a"])
    monkeypatch.setattr(parser, Mock(side_effect=error))
    message = get_error_message(path)
    assert "not enough memory" in message or "Cannot allocate memory" in message
    assert path in message
    assert "truncated" not in message


def test_an_optional_file_is_not_skipped_for_lack_of_memory(
    frames, write_tables, get_error_message, monkeypatch
):
    directory = write_tables(frames)
    WRITERS["npz"](f"{directory}/c.npz", frames["a"])
    monkeypatch.setattr(NUMPY_PARSER, Mock(side_effect=MemoryError()))
    assert "not enough memory" in get_error_message(directory)


def test_write_toml_reports_out_of_memory(frames, write_tables, cli, monkeypatch):
    monkeypatch.setattr("pyarrow.csv.read_csv", Mock(side_effect=pa.ArrowMemoryError()))
    result = cli("info", write_tables(frames), "--write-toml")
    assert result.exit_code == 2
    assert "not enough memory" in result.stderr


def test_toolkit_readers_report_out_of_memory(frames, monkeypatch):
    WRITERS["mat"]("a.mat", frames["a"])
    monkeypatch.setattr(MATLAB_PARSER, Mock(side_effect=MemoryError()))
    monkeypatch.setattr("rdata.parser.parse_file", Mock(side_effect=MemoryError()))
    with pytest.raises(InputError, match="not enough memory"):
        read_matlab(Path("a.mat"), FileSettings())
    with pytest.raises(InputError, match="not enough memory"):
        read_r_objects(Path("a.rds"))
