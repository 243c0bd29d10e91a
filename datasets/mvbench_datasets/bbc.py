"""Loader for a two-view BBC dataset, from the release with up to four segments per article."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy import sparse

from mvbench import Array, Dataset
from mvbench_datasets.entry import get_entry

_CSR_ATTRIBUTES = ("data", "indices", "indptr")


def load_bbc(name: str) -> Dataset:
    arrays = get_entry(name).load_arrays("v1", _join_segments)
    matrices = [sparse.csr_array(tuple(arrays[f"{p}{v}"] for p in _CSR_ATTRIBUTES)) for v in (0, 1)]
    return get_entry(name).build_dataset(matrices, arrays["topics"], ids=arrays["ids"])


def _join_segments(*paths: Path) -> dict[str, Array]:
    """Return the ids, topics and CSR arrays of two views of term counts.

    `paths` are the .docs, .terms and .mtx files of each segment in turn. An article's segments are
    assigned to the two views alternately. An article with a single segment is dropped.
    """
    articles = [path.read_text().split() for path in paths[::3]]
    terms = [path.read_text().split() for path in paths[1::3]]
    segments_by_article = defaultdict(list)
    for segment, article_ids in enumerate(articles):
        for article in article_ids:
            segments_by_article[article].append(segment)
    ids = np.sort([key for key, segments in segments_by_article.items() if len(segments) > 1])
    vocabulary = np.unique(np.concatenate(terms))

    chunks = []
    for segment, path in enumerate(paths[2::3]):
        # The first segment's file lacks the two header lines of the Matrix Market format.
        triples = np.loadtxt(path, skiprows=2 if segment else 0, unpack=True)
        term, article, count = triples.astype(np.int32)
        article_ids = articles[segment]
        view_indices = [segments_by_article[key].index(segment) % 2 for key in article_ids]
        view = np.where(np.isin(article_ids, ids), view_indices, -1)[article - 1]
        row = np.searchsorted(ids, article_ids)[article - 1]
        chunks.append([view, row, np.searchsorted(vocabulary, terms[segment])[term - 1], count])
    view, row, column, count = np.concatenate(chunks, axis=1, dtype=np.int32)

    arrays = {"ids": ids, "topics": np.array([article.split(".")[0] for article in ids])}
    for v in (0, 1):
        columns = np.unique(column[view == v], return_inverse=True)[1].astype(np.int32)
        matrix = sparse.csr_array((count[view == v], (row[view == v], columns)), dtype=np.float32)
        arrays |= {f"{attribute}{v}": getattr(matrix, attribute) for attribute in _CSR_ATTRIBUTES}
    return arrays
