"""Selection of the views among a file's variables, many of which may not be data."""

import re
from collections import defaultdict

import numpy as np
from scipy import sparse

from mvbench.data.matrix import Matrix, get_stored_values
from mvbench.data.readers.inference.masks import is_narrow_and_binary
from mvbench.data.readers.names import make_natural_sort_key
from mvbench.data.readers.settings import SettingRequiredError, format_names
from mvbench.data.readers.source_table import SourceTable, format_shapes, group_by_cell_array

type TableGroups = dict[str, list[SourceTable]]


def find_views(
    tables: list[SourceTable], n_samples: int | None, other_views: list[SourceTable]
) -> list[SourceTable]:
    """Return the views in `tables`: a cell array, a numbered series, or all matching matrices.

    The first of these that has an axis of `n_samples` is selected. `other_views` are the views from
    other files, which a suggested `views=` setting must include.
    """

    def make_suggestions(*choices: list[SourceTable]) -> list[str]:
        return [f"views={'+'.join(group_by_cell_array(other_views + views))}" for views in choices]

    all_groups = {
        name: group
        for name, group in group_by_cell_array(tables).items()
        if group[0].cell_array and any(table.is_matrix for table in group)
    }
    all_groups |= _group_numbered_series([table for table in tables if not table.cell_array])
    grouped = {table for group in all_groups.values() for table in group}
    ungrouped = [table for table in tables if table.is_matrix and table not in grouped]
    groups = {k: g for k, g in all_groups.items() if _has_sample_axis(g, n_samples)}
    # Masks for experiments on missing views have a column for each view.
    groups = {k: g for k, g in groups.items() if not _are_masks(g, groups)}
    if len(groups := _deduplicate_groups(groups)) > 1:
        listing = "; or ".join(map(format_shapes, list(groups.values())[:3]))
        suggestions = make_suggestions(*groups.values())[:3]
        raise SettingRequiredError(f"The views could be {listing}.", *suggestions)
    if groups:
        (views,) = groups.values()
        shared_sizes = set.intersection(*(set(view.values.shape) for view in views))
        n_samples = n_samples or max(shared_sizes, default=0)
        extra = [t for t in ungrouped if n_samples in t.values.shape and not _has_copy_in(t, views)]
        if all(map(_is_square, views)):
            # Adjacency matrices are often in a cell array, with the node features outside it.
            return [table for table in extra if not _is_square(table)] + views
        if extra and not views[0].cell_array:
            raise SettingRequiredError(
                f"Beside {format_shapes(views)}, {format_shapes(extra)} could be a view too.",
                *make_suggestions(views, views + extra),
            )
        return views
    if not _has_sample_axis(ungrouped, n_samples):
        # No matrix matches the number of labels. A later step reports that, with the counts.
        return [] if other_views else next(iter(all_groups.values()), ungrouped)
    # MATLAB stores every vector with two dimensions, so there a single column is a view only if
    # there is just one other matrix.
    if len(ungrouped) == 1 or ungrouped[0].origin == "numpy":
        n_rows = n_samples or len(ungrouped[0])
        ungrouped = [t for t in tables if t in ungrouped or _is_continuous_column(t, n_rows)]
    if n_samples is None:
        return ungrouped

    views = [table for table in ungrouped if n_samples in table.values.shape]
    by_rows, by_columns = ([v for v in views if v.values.shape[a] == n_samples] for a in (0, -1))
    if len(views) > max(len(by_rows), len(by_columns)) and by_rows and by_columns:
        raise SettingRequiredError(
            f"Some of {format_shapes(views)} have the {n_samples} samples as rows and some as "
            "columns, so they may not all be views.",
            *make_suggestions(by_rows, views),
        )
    axis = 0 if len(by_rows) == len(views) else -1
    for table in ungrouped:
        # A matrix of about the right length is more likely a malformed view than unrelated data.
        if table not in views and 0.5 <= table.values.shape[axis] / n_samples <= 2:
            counts = format_names(f"{v.name} has {v.values.shape[axis]}" for v in [*views, table])
            remedy = f"Correct or exclude '{table.name}'."
            message = f"The views have unequal row counts: {counts}. {remedy}"
            raise SettingRequiredError(message, *make_suggestions(views))
    return [view for (view,) in _deduplicate_groups({view.name: [view] for view in views}).values()]


def _is_square(table: SourceTable) -> bool:
    return bool(table.values.shape == (len(table), len(table)))


def _is_continuous_column(table: SourceTable, n_samples: int) -> bool:
    is_column = table.values.shape == (n_samples, 1) and table.values.dtype.kind == "f"
    return is_column and bool((get_stored_values(table.values) % 1).any())


def _has_sample_axis(group: list[SourceTable], n_samples: int | None) -> bool:
    return any(table.is_matrix and n_samples in (None, *table.values.shape) for table in group)


def _are_masks(group: list[SourceTable], groups: TableGroups) -> bool:
    counts = {len(other) for other in groups.values() if not is_narrow_and_binary(other[0])}
    return all(is_narrow_and_binary(table) and min(table.values.shape) in counts for table in group)


def _group_numbered_series(tables: list[SourceTable]) -> TableGroups:
    """Group the `tables` that form a numbered series, such as x1, x2, x3."""
    by_stem = defaultdict(list)
    for table in sorted(tables, key=lambda table: make_natural_sort_key(table.name)):
        stem = re.sub(r"\d+", "#", table.name.lower())
        if table.is_numeric and stem != table.name.lower():
            by_stem[stem].append(table)
    return {stem: series for stem, series in by_stem.items() if len(series) > 1}


def _deduplicate_groups(groups: TableGroups) -> TableGroups:
    """Return `groups` without those whose matrices are all copies of another group's."""
    unique: TableGroups = {}
    for name, group in sorted(groups.items(), key=lambda item: -len(item[1])):
        if not any(all(_has_copy_in(t, other) for t in group) for other in unique.values()):
            unique[name] = group
    return unique


def _has_copy_in(table: SourceTable, group: list[SourceTable]) -> bool:
    """Return whether `group` has a copy of `table`, in either orientation, dense or sparse."""
    orientations = [table.values, table.values.T] if table.values.ndim == 2 else [table.values]
    return table.is_numeric and any(_are_equal(t.values, m) for t in group for m in orientations)


def _are_equal(a: Matrix, b: Matrix) -> bool:
    if a.shape != b.shape:
        return False
    if sparse.issparse(a) or sparse.issparse(b):
        return not (sparse.csc_array(a) != sparse.csc_array(b)).nnz
    return np.array_equal(a[0], b[0], equal_nan=True) and np.array_equal(a, b, equal_nan=True)
