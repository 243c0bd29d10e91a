"""Loaders for datasets with graph views."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
from scipy import sparse

from mvbench import Array, Dataset, Matrix
from mvbench_datasets.entry import get_entry


def load_sparse_matrices(name: str) -> Dataset:
    """Load a dataset from one SciPy `.npz` file per view, followed by a `.npy` file of labels."""
    *views, labels = get_entry(name).fetch_files()
    return get_entry(name).build_dataset([sparse.load_npz(path) for path in views], np.load(labels))


def load_dblp(name: str) -> Dataset:
    keywords, coauthors, *paper_paths, labels = get_entry(name).fetch_files()
    authors, terms = (_build_adjacency(np.loadtxt(path, dtype=np.int32)) for path in paper_paths)
    views = [sparse.load_npz(keywords), sparse.load_npz(coauthors), authors.T @ terms]
    return get_entry(name).build_dataset(views, np.load(labels))


def load_attributed_graph(name: str) -> Dataset:
    """Load a dataset from a zip archive of node attributes, an edge list and labels."""
    entry = get_entry(name)
    arrays = entry.load_arrays("v1", _read_graph_archive)
    attributes, links = (
        _build_adjacency(arrays[view.name], (entry.samples, view.width)) for view in entry.views
    )
    return entry.build_dataset([attributes, (links + links.T).sign()], arrays["labels"])


def _read_graph_archive(path: Path) -> dict[str, Array]:
    with ZipFile(path) as archive:
        members_by_suffix = {Path(name).suffix: name for name in archive.namelist()}

        def read_table(suffix: str, dtype: type) -> Array:
            with archive.open(members_by_suffix[suffix]) as file:
                return np.loadtxt(file, dtype=dtype)

        return {
            "attributes": np.argwhere(read_table(".feature", np.int8)).astype(np.int32),
            "links": read_table(".edge", np.int32),
            "labels": read_table(".label", np.int32),
        }


def _build_adjacency(pairs: Array, shape: tuple[int, int] | None = None) -> Matrix:
    """Return a sparse matrix that counts the (row, column) `pairs`, of shape (n_pairs, 2)."""
    return sparse.csr_array((np.ones(len(pairs), dtype=np.float32), tuple(pairs.T)), shape=shape)
