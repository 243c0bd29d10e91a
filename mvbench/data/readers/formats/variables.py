"""Conversion of MATLAB, NumPy and R variables to `SourceTable`, flattening nested containers."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy import sparse

from mvbench.data.limits import MAX_WIDTH, check_limit
from mvbench.data.readers.source_table import SourceTable

type Value = Any
"""An array, a sparse matrix, a `SourceTable`, `UnreadableValue`, or a list or dict of these."""
type Variables = dict[str, Value]
type Origin = Literal["numpy", "matlab"]


@dataclass(frozen=True)
class UnreadableValue:
    """Placeholder for a variable that cannot be read. `reason` completes "The variable is"."""

    reason: str


MATLAB_OBJECT = UnreadableValue(
    "a MATLAB object, such as a table: convert it with double or cellstr"
)


def collapse_cell_array(members: list[Value]) -> Value:
    """Return a vector if all `members` are scalars, else the only member, else `members`."""
    if members and all(isinstance(m, np.ndarray) and m.size <= 1 for m in members):
        fill_value = "" if any(member.dtype.kind == "U" for member in members) else np.nan
        return np.array([member.item() if member.size else fill_value for member in members])
    return members[0] if len(members) == 1 else members


def convert_variables(variables: Variables, origin: Origin) -> list[SourceTable]:
    """Return a table for each of `variables`, and for each member of a cell array.

    The members of `X` are named `X1`, `X2`..., or `X_1`, `X_2`... if that would be ambiguous.
    """
    variables, tables = _flatten_variables(variables), []
    for name, value in variables.items():
        if isinstance(value, list) and value:
            separator = "_" if name[-1].isdecimal() or f"{name}1" in variables else ""
            for number, member in enumerate(value, 1):
                table = _convert_variable(f"{name}{separator}{number}", member, origin)
                tables.append(replace(table, cell_array=name))
        else:
            tables.append(_convert_variable(name, value, origin))
    return tables


def _flatten_variables(variables: Variables, prefix: str = "") -> Variables:
    """Flatten structs (dicts) to `name.field`, and nested cell arrays (lists) to `name.1`."""
    flat: Variables = {}
    for name, value in variables.items():
        if isinstance(value, list) and value and all(isinstance(m, dict) for m in value):
            value = {key: collapse_cell_array([m.get(key) for m in value]) for key in value[0]}
        elif isinstance(value, list) and any(isinstance(m, list | dict) for m in value):
            value = {str(number): member for number, member in enumerate(value, 1)}
        if isinstance(value, dict):
            flat |= _flatten_variables(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat


def _convert_variable(name: str, value: Value, origin: Origin) -> SourceTable:
    if isinstance(value, SourceTable):
        return replace(value, name=name, location=name, is_optional=True)
    table = SourceTable(name=name, location=name, origin=origin, is_optional=True)
    if sparse.issparse(value):
        check_limit(max(value.shape), MAX_WIDTH, "rows or columns")
    elif not isinstance(value, np.ndarray):
        reason = value.reason if isinstance(value, UnreadableValue) else "not data"
        return replace(table, invalid_reason=reason)
    if value.dtype.kind in "US" and value.size > 1 and value.size in value.shape:
        strings = np.char.strip(value.ravel().astype(str)).astype(object)
        return replace(table, values=np.empty((len(strings), 0)), texts={name: strings})
    return replace(table, values=value) if value.dtype.kind in "biufc" and value.ndim else table
