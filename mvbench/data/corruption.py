"""Simulation of missing, noisy and unaligned rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mvbench.data.matrix import Array, Matrix, row_blocks, to_canonical_format
from mvbench.data.views import Views
from mvbench.errors import InputError
from mvbench.settings import CountOrZero, Share


@dataclass(frozen=True, kw_only=True)
class Corruption:
    """The dataset settings that corrupt rows. If `mask_seed` is None, each run's seed is used."""

    missing: Share = 0
    noisy_rows: Share = 0
    noisy_view: str = ""
    unaligned: Share = 0
    mask_seed: CountOrZero | None = None

    @property
    def depends_on_seed(self) -> bool:
        return self.mask_seed is None and any((self.missing, self.noisy_rows, self.unaligned))

    def corrupt_views(self, views: Views, run_seed: int = 0) -> Views:
        """Return `views` as the run with `run_seed` receives them."""
        seed = run_seed if self.mask_seed is None else self.mask_seed
        if self.noisy_rows:
            rng = np.random.default_rng([seed, 1])
            views = _add_noise(views, self._get_noisy_index(views), self.noisy_rows, rng)
        if self.unaligned:
            views = _misalign_rows(views, self.unaligned, np.random.default_rng([seed, 3]))
        if self.missing:
            views = _mask_views(views, self.missing, np.random.default_rng([seed, 2]))
        return views

    def describe_changes(self, views: Views) -> list[str]:
        """Return one sentence for each rate that is above zero."""
        name = views.names[self._get_noisy_index(views)]
        descriptions = (
            (self.noisy_rows, f"of the rows of '{name}' are replaced by noise"),
            (self.unaligned, "of the rows of each view but the first are another sample's"),
            (self.missing, "of the samples had at least one view removed"),
        )
        return [f"{rate:.0%} {description}." for rate, description in descriptions if rate]

    def _get_noisy_index(self, views: Views) -> int:
        return views.get_view_index(self.noisy_view) if self.noisy_view else 0


def _misalign_rows(views: Views, fraction: float, rng: np.random.Generator) -> Views:
    """Permute the rows of a `fraction` of the samples in every view but the first.

    The same samples are selected in each view, and the permutation of their rows is one cycle.
    """
    selected = rng.permutation(views.n_samples)[: round(fraction * views.n_samples)]
    matrices = [views[0]]
    for v in range(1, len(views)):
        rows = rng.permutation(selected[views.present[selected, v]])
        source = np.arange(views.n_samples)
        source[rows] = np.roll(rows, 1)
        permuted = views[v][source][:, source] if views.kinds[v] == "graph" else views[v][source]
        matrices.append(permuted.sorted_indices() if sparse.issparse(permuted) else permuted)
    return views.replace_matrices(matrices)


def _mask_views(views: Views, fraction: float, rng: np.random.Generator) -> Views:
    """Remove views from a `fraction` of the samples.

    Each selected sample keeps one view, loses another, and keeps each other with probability 0.5.
    """
    # The draws do not depend on `fraction`, so a higher one removes a superset of the rows.
    order = rng.permutation(views.n_samples)
    draws = np.where(views.present, rng.random(views.present.shape), np.nan)
    keep_mask = rng.random(views.present.shape) < 0.5
    eligible_rows = order[views.present.sum(axis=1)[order] > 1]
    n_incomplete = round(fraction * views.n_samples)
    if n_incomplete > len(eligible_rows):
        raise InputError(
            f"missing={fraction} removes a view from {n_incomplete} samples, "
            f"but only {len(eligible_rows)} have more than one."
        )
    rows = eligible_rows[:n_incomplete]
    present = views.present.copy()
    present[rows] &= keep_mask[rows]
    present[rows, np.nanargmin(draws[rows], axis=1)] = False
    present[rows, np.nanargmax(draws[rows], axis=1)] = True
    if not present.any(axis=0).all():
        raise InputError(f"missing={fraction} leaves a view with no sample.")
    matrices = [
        _zero_rows(matrix, ~is_present, both_axes=kind == "graph")
        for matrix, is_present, kind in zip(views, present.T, views.kinds, strict=True)
    ]
    return replace(views, matrices=tuple(matrices), present=present)


def _zero_rows(matrix: Matrix, rows: Array, *, both_axes: bool) -> Matrix:
    """Zero the rows in the mask `rows`, and with `both_axes` the same columns.

    In a graph, a sample's column carries the same information as its row.
    """
    projection = sparse.diags_array(~rows, dtype=matrix.dtype)
    result = projection @ matrix @ projection if both_axes else projection @ matrix
    if sparse.issparse(result):
        result = sparse.csr_array(result).sorted_indices()
        result.eliminate_zeros()
    return result


def _add_noise(views: Views, index: int, fraction: float, rng: np.random.Generator) -> Views:
    """Replace a `fraction` of the present rows of `views[index]` with noise.

    The noise is resampled from the view's values, so it has their scale, dtype and sparsity.
    """
    matrix = to_canonical_format(views[index])
    present_rows = np.flatnonzero(views.present[:, index])
    rows = rng.permutation(present_rows)[: round(fraction * len(present_rows))]
    is_graph = views.kinds[index] == "graph"
    sample_noise = _sample_sparse_noise if sparse.issparse(matrix) else _sample_dense_noise
    noise = sample_noise(matrix, rows, present_rows, rng)
    noise_mask = np.isin(np.arange(views.n_samples), rows)
    if is_graph and not (matrix != matrix.T).sum():
        # The element-wise maximum of `noise` and its transpose, for dense or sparse input.
        noise = (noise + noise.T + abs(noise - noise.T)) / 2
    noisy = _zero_rows(matrix, noise_mask, both_axes=is_graph) + noise
    if sparse.issparse(views[index]):
        noisy = sparse.csr_array(noisy)
    return views.replace_matrices(noisy if v == index else other for v, other in enumerate(views))


def _sample_dense_noise(
    matrix: Array, rows: Array, present_rows: Array, rng: np.random.Generator
) -> Array:
    """Return noise in `rows`. Each element is drawn independently from its column of `matrix`."""
    noise, width = np.zeros_like(matrix), matrix.shape[1]
    for block in row_blocks(len(rows), width):
        source_rows = rng.choice(present_rows, size=(len(rows[block]), width))
        noise[rows[block]] = matrix[source_rows, np.arange(width)]
    return noise


def _sample_sparse_noise(
    matrix: Matrix, rows: Array, present_rows: Array, rng: np.random.Generator
) -> Matrix:
    """Return noise in `rows`, with row lengths and stored entries resampled from `matrix`."""
    lengths = rng.choice(np.diff(matrix.indptr)[present_rows], size=len(rows))
    entries = rng.integers(max(matrix.nnz, 1), size=lengths.sum())
    flat_indices = np.repeat(rows, lengths) * matrix.shape[1] + matrix.indices[entries]
    flat_indices, first = np.unique(flat_indices, return_index=True)
    rows_and_columns = np.divmod(flat_indices, matrix.shape[1])
    coordinates = tuple(axis.astype(matrix.indices.dtype) for axis in rows_and_columns)
    return sparse.csr_array((matrix.data[entries[first]], coordinates), shape=matrix.shape)
