import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mvbench import Dataset, InputError, Views
from mvbench.data.kinds import infer_kind
from mvbench.data.matrix import dense, sparsify_matrix, to_canonical_format

NAN = np.nan


@pytest.mark.parametrize("to_format", [np.array, sparse.csc_matrix, pd.DataFrame])
def test_nan_rows_are_absent_and_other_nan_are_imputed(to_format):
    raw_view = to_format([[1, NAN], [NAN, NAN], [3, 4], [0, 8]])
    views = Views.of([raw_view, np.ones((4, 1))])
    assert dense(views[0]).tolist() == [[1, 6], [0, 0], [3, 4], [0, 8]]
    assert views.present[:, 0].tolist() == [True, False, True, True]
    assert views.imputed_cells == 1
    assert np.isnan(dense(raw_view)).sum() == 3
    np.testing.assert_allclose(dense(views.impute_missing_views()[0])[1], [4 / 3, 6])


def test_imputing_keeps_a_large_sparse_view_sparse():
    rng = np.random.default_rng(0)
    counts = sparse.random_array((4000, 50_000), density=0.001, rng=rng, format="lil")
    counts[:, 7] = 3
    present = np.column_stack([np.arange(4000) >= 2000, np.ones(4000, bool)])
    imputed = Views.of([counts, np.ones((4000, 1))], present=present).impute_missing_views()[0]
    assert imputed.nnz < 5e6
    assert imputed[0, 7] == 3


def test_nullable_columns():
    frame = pd.DataFrame({"p": [1, None, 3], "q": [0.5, 1, 2]}).convert_dtypes()
    assert Views.of([frame])[0][:, 0].tolist() == [1, 2, 3]


def test_overriding_kinds_keeps_names_and_presence():
    views = Views.of([[[1.0], [NAN]], [[2.0], [3.0]]], names=["p", "q"])
    changed = Views.of(views, kinds=["counts", "counts"])
    assert (changed.names, changed.kinds) == (("p", "q"), ("counts", "counts"))
    assert changed.present.tolist() == [[True, True], [False, True]]


@pytest.mark.parametrize(
    ("views", "settings", "expected"),
    [
        ([np.ones((3, 2)), np.ones((4, 2))], {}, "view1 has 3, view2 has 4"),
        ([[[1, np.inf]]], {}, "row 1, column 2"),
        ([[["one", "two"]]], {}, "real numbers"),
        ([np.ones(3)], {}, "samples by features"),
        ([[[1.0], [NAN]]], {}, "Row 2 is empty in every view"),
        ([np.ones((3, 2))], {"kinds": ["graph"]}, "square"),
        ([np.ones((3, 2))] * 2, {"kinds": ["real"]}, "as many kinds"),
        ([], {}, "at least one"),
    ],
)
def test_invalid_views_raise(views, settings, expected):
    with pytest.raises(InputError, match=expected):
        Views.of(views, **settings)


@pytest.mark.parametrize("labels", [[1, 2], [NAN] * 3, ["", None, ""]])
def test_invalid_labels_raise(labels):
    with pytest.raises(InputError, match="labels"):
        Dataset(views=[np.ones((3, 2))], labels=labels)


@pytest.mark.parametrize("labels", [[7, NAN, 9], [7, None, 9], ["7", "", "9"]])
def test_a_sample_without_a_label_has_no_class(labels):
    dataset = Dataset(views=[np.ones((3, 2))], labels=labels)
    assert (dataset.classes.tolist(), dataset.n_classes) == ([0, -1, 1], 2)
    assert dataset.label_names.tolist() == ["7", "unlabelled", "9"]
    assert dataset.labels[1] is None


def test_take_indexes_a_graph_on_both_axes():
    graph = np.arange(9.0).reshape(3, 3)
    subset = Views.of([graph, graph], kinds=["graph", "real"]).take(np.array([2, 0]))
    assert subset[0].tolist() == [[8, 6], [2, 0]]
    assert subset[1].tolist() == [[6, 7, 8], [0, 1, 2]]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, float])
@pytest.mark.parametrize("order", "CF")
def test_sparsify_matrix_keeps_every_value(order, dtype):
    matrix = np.random.default_rng(0).poisson(0.05, (40, 30)).astype(dtype, order=order)
    assert sparse.issparse(sparsify_matrix(matrix))
    assert sparsify_matrix(matrix).has_canonical_format
    np.testing.assert_array_equal(sparsify_matrix(matrix).toarray(), matrix)
    assert not sparse.issparse(to_canonical_format(sparse.csr_array(matrix + 1.0, dtype=float)))


def test_kinds_and_checksums_are_independent_of_storage():
    rng = np.random.default_rng(0)
    points = rng.random((50, 3))
    examples = {
        "real": rng.normal(size=(50, 20)),
        "counts": rng.poisson(0.2, (50, 40)),
        "graph": np.exp(-((points[:, None] - points) ** 2).sum(axis=2)),
    }
    for kind, matrix in examples.items():
        copies = [matrix, np.asfortranarray(matrix, float), sparse.csr_array(matrix)]
        assert {infer_kind(copy, 50) for copy in copies} == {kind}
        (checksum,) = {Dataset(views=[copy]).checksum for copy in copies}
        assert checksum != Dataset(views=[matrix[::-1]], labels=None).checksum
        assert checksum != Dataset(views=[matrix], labels=np.arange(50) % 2).checksum
