"""Detection of mask variables, which specify which samples have which views."""

import re

import numpy as np
from scipy import sparse

from mvbench.data.matrix import Array, Matrix, dense, get_stored_values
from mvbench.data.readers.parsed_dataset import find_nan_rows
from mvbench.data.readers.source_table import SourceTable, group_by_cell_array
from mvbench.errors import InputError

_MASK_NAME = re.compile(r"(?i)^(inds?|idx|sn|m|w)$|index|indic|mask|miss|fold|presen|observ|avail")
_MAX_MASK_VIEWS = 20


def is_mask_candidate(members: list[SourceTable]) -> bool:
    """Return whether `members` have the name and the shape of a mask.

    The shape is a narrow binary matrix, or a cell array of those or of index vectors.
    """
    first = members[0]
    if first.origin == "table":
        return first.name.lower() == "mask" and not first.keys and is_narrow_and_binary(first)
    shape_matches = (is_narrow_and_binary(m) or (m.cell_array and not m.is_matrix) for m in members)
    return all(shape_matches) and bool(_MASK_NAME.search(first.short_name))


def find_mask(
    tables: list[SourceTable], setting: str, views: list[Matrix]
) -> tuple[str, Array] | tuple[None, None]:
    """Return the name of the mask to apply and its values, of shape (n_samples, n_views).

    It is the mask that `setting` names, or else one that marks only zero rows of `views` as absent,
    since files often contain masks that were never applied to the values. No mask is inferred if a
    view has rows of NaN, which already mark the absent samples.
    """
    n_samples = views[0].shape[0]
    for name, members in group_by_cell_array(t for t in tables if t.role == "mask").items():
        mask = _to_mask(members, n_samples)
        if setting in (name, members[0].location):
            if mask is None or mask.shape[1] != len(views):
                raise InputError(f"Mask '{name}' must be {n_samples} × {len(views)}, of 0 and 1.")
            return name, mask
        if setting or mask is None or any(find_nan_rows(view).size for view in views):
            continue
        nonzero_rows = list(map(_find_nonzero_rows, views))
        for candidate in (mask, ~mask):
            present = _match_mask_columns(candidate, nonzero_rows)
            if present is not None and not present.all():
                return name, present
    return None, None


def _match_mask_columns(mask: Array, nonzero_rows: list[Array]) -> Array | None:
    """Return, for each view, the sparsest column of `mask` that covers its `nonzero_rows`.

    Columns are matched by value because `views=` may reorder the views. Return None if a view has
    no such column.
    """
    columns = []
    for rows in nonzero_rows:
        covering = [column for column in mask.T if column[rows].all()]
        if not covering:
            return None
        columns.append(min(covering, key=np.count_nonzero))
    return np.column_stack(columns)


def _to_mask(members: list[SourceTable], n_samples: int) -> Array | None:
    """Convert a binary matrix in either orientation, or a cell array of 1-based sample indices."""
    if members[0].cell_array:
        vectors = [m.vector for m in members[:_MAX_MASK_VIEWS] if not m.is_matrix]
        columns = [np.isin(np.arange(n_samples) + 1, rows) for rows in vectors if rows is not None]
        return np.column_stack(columns) if columns else None
    values = members[0].values
    if not is_narrow_and_binary(members[0]) or n_samples not in values.shape:
        return None
    return np.asarray(dense(values if values.shape[0] == n_samples else values.T) == 1)


def is_narrow_and_binary(table: SourceTable) -> bool:
    values = table.values
    is_narrow = table.is_matrix and values.ndim == 2 and min(values.shape) <= _MAX_MASK_VIEWS
    return is_narrow and bool(np.isin(get_stored_values(values), (0, 1)).all())


def _find_nonzero_rows(view: Matrix) -> Array:
    is_nonzero = abs(view).sum(axis=1) > 0 if sparse.issparse(view) else (view != 0).any(axis=1)
    return np.asarray(is_nonzero)
