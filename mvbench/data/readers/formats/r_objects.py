"""Parser for R's `.rds` and `.rda` files. It executes no code from them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from mvbench.data.readers.formats.validation import report_memory_error, wrap_parse_errors


def read_r_objects(path: Path) -> Any:
    """Read an R data file as Python objects.

    Named lists become dicts, data frames `pandas.DataFrame`, factors `pandas.Categorical`, and
    matrices arrays: `xarray.DataArray` if their rows or columns have names. A `dgCMatrix` becomes
    a `scipy.sparse.csc_array`, whose `dimnames` holds its row and column names, or None for each.

    Parameters
    ----------
    path : Path
        An `.rds`, `.rda` or `.RData` file.

    Returns
    -------
    object or dict
        The single object of an `.rds` file, or the objects of an `.rda` or `.RData` file by name.

    Raises
    ------
    InputError
        If the file is corrupt or does not fit in memory.
    """
    import rdata

    constructors = {**rdata.conversion.DEFAULT_CLASS_MAP, "dgCMatrix": _build_sparse_matrix}
    with report_memory_error(path.name), wrap_parse_errors("an R data file"):
        parsed = rdata.parser.parse_file(path)
        return rdata.conversion.convert(parsed, constructors, default_encoding="utf-8")


def _build_sparse_matrix(slots: Any, _: Mapping[str, Any]) -> Any:
    matrix = sparse.csc_array((slots.x, slots.i, slots.p), shape=tuple(slots.Dim))
    # Out-of-range indices would crash SciPy's compiled code later.
    matrix.check_format()
    dimnames = slots.Dimnames.values() if isinstance(slots.Dimnames, dict) else slots.Dimnames
    matrix.dimnames = [None if names is None else np.asarray(names) for names in dimnames]
    return matrix
