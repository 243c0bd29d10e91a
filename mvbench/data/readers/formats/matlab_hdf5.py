"""Reader for the variables of a MATLAB 7.3 file, which stores every array transposed."""

from typing import Any, BinaryIO

import h5py
import numpy as np
from scipy import sparse

from mvbench.data.limits import MAX_ARRAYS, MAX_DEPTH, MAX_VALUES, check_limit
from mvbench.data.matrix import Array
from mvbench.data.readers.formats import variables
from mvbench.data.readers.formats.validation import check_hdf5


def read_variables(source: BinaryIO) -> variables.Variables:
    with h5py.File(source) as file:
        check_hdf5(file)
        reader = _VariableReader(file)
        return {name: reader.read_value(item, 0) for name, item in file.items() if name[0] != "#"}


class _VariableReader:
    """Reader that counts every read against the limits, since an array can be referenced often."""

    def __init__(self, file: Any) -> None:
        self.file = file
        self.n_arrays = self.n_values = 0

    def read_value(self, item: Any, depth: int) -> variables.Value:
        check_limit(depth, MAX_DEPTH, "levels of nested cell arrays and structs")
        attributes = set(item.attrs)
        if "MATLAB_object_decode" in attributes:
            return variables.MATLAB_OBJECT
        if "MATLAB_sparse" in attributes:
            return self._read_sparse(item)
        if isinstance(item, h5py.Group):
            return {field: self.read_value(member, depth + 1) for field, member in item.items()}
        if "MATLAB_empty" in attributes:
            return np.empty((0, 0))
        values = self._read_array(item)
        if h5py.check_ref_dtype(item.dtype):
            members = [self.read_value(self.file[ref], depth + 1) for ref in values.ravel()]
            return variables.collapse_cell_array(members)
        if item.attrs.get("MATLAB_class") in (b"char", "char"):
            return np.array(["".join(map(chr, row)) for row in np.atleast_2d(values.T)])
        if values.dtype.names == ("real", "imag"):
            values = values["real"] + 1j * values["imag"]
        return values.T

    def _read_sparse(self, group: Any) -> variables.Value:
        indptr = self._read_array(group["jc"]).ravel().astype(np.int64)
        shape = (int(group.attrs["MATLAB_sparse"]), len(indptr) - 1)
        if "data" not in group:
            return sparse.csc_array(shape)
        values = self._read_array(group["data"]).ravel()
        rows = self._read_array(group["ir"]).ravel().astype(np.int32)
        matrix = sparse.csc_array((values, rows, indptr.astype(np.int32)), shape)
        matrix.check_format()
        return matrix

    def _read_array(self, array: Any) -> Array:
        self.n_arrays, self.n_values = self.n_arrays + 1, self.n_values + array.size
        check_limit(self.n_arrays, MAX_ARRAYS, "arrays")
        check_limit(self.n_values, MAX_VALUES, "values")
        return np.asarray(array[()])
