import json
import os
import struct
import sys
import zlib
from pathlib import Path
from uuid import uuid4

import h5py
import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from mvbench import InputError, load_dataset


def make_cell(*members):
    array = np.empty((1, len(members)), dtype=object)
    for i, member in enumerate(members):
        array[0, i] = member
    return array


def save_v73(path, variables):
    """Save `variables` in MATLAB's 7.3 format: transposed, with cell arrays as references."""

    def write_value(group, name, value):
        if isinstance(value, dict):
            item = group.create_group(name)
            for field, member in value.items():
                write_value(item, field, member)
        elif sparse.issparse(value):
            item, value = group.create_group(name), sparse.csc_array(value)
            item.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
            item["data"] = value.data
            item["ir"], item["jc"] = value.indices.astype("u8"), value.indptr.astype("u8")
        elif isinstance(value, str):
            item = group.create_dataset(name, data=np.array([[ord(c)] for c in value], "u2"))
            item.attrs["MATLAB_class"] = np.bytes_("char")
        elif np.asarray(value).dtype == object:
            refs_group = group.file.require_group("#refs#")
            refs = [[write_value(refs_group, uuid4().hex, member).ref] for member in value.ravel()]
            item = group.create_dataset(name, data=refs, dtype=h5py.ref_dtype)
        else:
            item = group.create_dataset(name, data=np.atleast_2d(value).T)
        return item

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            write_value(file, name, value)
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def encode_one_hot(y):
    return np.eye(3)[y - 1]


EXTRA_VARIABLES = {"k": 3, "note": "hello", "idx": np.arange(30), "centres": np.ones((3, 4)) / 2}
LAYOUTS = {
    "cell": lambda a, b, y: {"X": make_cell(a, b), "Y": y[:, None]},
    "transposed": lambda a, b, y: {"data": make_cell(a.T, b.T), "truelabel": make_cell(y, y)},
    "mixed orientation": lambda a, b, y: {"X": make_cell(a, b.T), "gt": y},
    "numbered": lambda a, b, y: {"x10": b, "x9": a, "gnd": y - 2},
    "named": lambda a, b, y: {"audio": a, "video": b, "class": y * 100.0},
    "sparse": lambda a, b, y: {
        "fea": make_cell(sparse.csc_array(a), sparse.csc_array(b.T)),
        "y": y,
    },
    "one-hot": lambda a, b, y: {"X1": a, "X2": b, "Y": encode_one_hot(y)},
    "one-hot of signs": lambda a, b, y: {"a": a.T, "b": b.T, "labels": 2 * encode_one_hot(y).T - 1},
    "sparse one-hot": lambda a, b, y: {
        "X": make_cell(a, b),
        "Y": sparse.csc_array(encode_one_hot(y)),
    },
    "one-hot, nonstandard name": lambda a, b, y: {"X": make_cell(a, b), "T": encode_one_hot(y)},
    "cell of strings": lambda a, b, y: {
        "X": make_cell(a, b),
        "Y": make_cell(*("ab"[i % 2] * i for i in y)),
    },
    "cell of numbers": lambda a, b, y: {"X": make_cell(a, b), "Y": make_cell(*y)},
    "nonstandard label name": lambda a, b, y: {"X": make_cell(a, b), "species": y, "fold": y[::-1]},
    "labels twice": lambda a, b, y: {
        "X": make_cell(a, b),
        "Y": y,
        "gt": y - 1,
        "label": encode_one_hot(y),
    },
    "views twice": lambda a, b, y: {"X": make_cell(a, b), "X1": a.T, "X2": b.T, "Y": y},
    "struct": lambda a, b, y: {"set": {"X": make_cell(a, b), "Y": y, "name": "toy"}},
    "nested cell": lambda a, b, y: {"X": make_cell(make_cell(a, b)), "Y": make_cell(y)},
    "cell with extra variables": lambda a, b, y: {
        "X": make_cell(a, b),
        "Y": y,
        "W": a @ a.T,
        **EXTRA_VARIABLES,
    },
    "named with extra variables": lambda a, b, y: {
        "audio": a,
        "video": b,
        "Y": y,
        **EXTRA_VARIABLES,
    },
    "class names": lambda a, b, y: {
        "X": make_cell(a, b),
        "Y": y,
        "classes": make_cell("p", "qq", "r"),
    },
    "unapplied mask": lambda a, b, y: {
        "a": a,
        "b": b,
        "y": y,
        "mask": 1 - encode_one_hot(y)[:, :2],
    },
    "one-hot beside the labels": lambda a, b, y: {
        "x1": a,
        "x2": b,
        "gt": y,
        "T": encode_one_hot(y).T,
    },
    "one-hot in the cell": lambda a, b, y: {"X": make_cell(a, encode_one_hot(y), b), "gt": y},
    "labels in a view": lambda a, b, y: {"X": make_cell(np.column_stack([7.5 * y, a]), b), "gt": y},
    "simulated masks": lambda a, b, y: {
        "data": make_cell(a.T, b.T),
        "truth": y,
        "miss10": make_cell(*[1 - encode_one_hot(y)[:, :2]] * 3),
        "per": make_cell(
            make_cell(1 - encode_one_hot(y)[:, 1:], 1 - encode_one_hot(y)[:, :2]),
            make_cell(*[a[:, :2] < 9] * 2),
        ),
    },
    "images": lambda a, b, y: {"X1": a.reshape(30, 2, 2, 1), "X2": b, "Y": y},
    "train and test splits": lambda a, b, y: {
        "X_test": make_cell(a[15:].T, b[15:].T),
        "X_train": make_cell(a[:15].T, b[:15].T),
        "Y_test": y[15:],
        "Y_train": y[:15],
        "n_train": 15,
        "n_test": 15,
    },
    "abbreviated split names": lambda a, b, y: {
        "I_tr": a[:20],
        "I_te": a[20:],
        "T_tr": b[:20],
        "T_te": b[20:],
        "L_tr": encode_one_hot(y)[:20],
        "L_te": encode_one_hot(y)[20:],
    },
    "three splits": lambda a, b, y: {
        "X1": a[:20],
        "XV1": a[20:25],
        "XTe1": a[25:],
        "X2": b[:20],
        "XV2": b[20:25],
        "XTe2": b[25:],
        "trainLabel": y[:20],
        "tuneLabel": y[20:25],
        "testLabel": y[25:],
    },
    "splits as structs": lambda a, b, y: {
        "train": {"X": make_cell(a[:9], b[:9]), "y": y[:9]},
        "test": {"X": make_cell(a[9:], b[9:]), "y": y[9:]},
    },
}


@pytest.mark.parametrize("save", [savemat, save_v73])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_matlab_layouts(layout, save, expected_data, assert_loads):
    save("data.mat", LAYOUTS[layout](*expected_data))
    dataset = assert_loads("data.mat")
    assert all(map(sparse.issparse, dataset.views)) == (layout == "sparse")


def test_stacked_views_in_train_and_test_splits(expected_data):
    a, _, y = expected_data
    x = np.stack([a, 2 * a])
    splits = {"x_train": x[:, :20], "x_test": x[:, 20:], "y_train": y[:20], "y_test": y[20:]}
    savemat("d.mat", splits)
    np.testing.assert_array_equal(list(load_dataset("d.mat").views), x)


def test_shared_axis_is_the_sample_axis_without_labels(expected_data, assert_loads):
    a, b, _ = expected_data
    savemat("cell.mat", {"X": make_cell(a.T, b.T)})
    savemat("pair.mat", {"X": a, "Y": b})
    assert_loads("cell.mat", labelled=False)
    assert_loads("pair.mat", labelled=False)


def test_square_view_takes_the_orientation_of_other_views(expected_data):
    a, _, y = expected_data
    square = np.triu(a @ a.T)
    savemat("d.mat", {"X": make_cell(a.T, square.T), "Y": y})
    np.testing.assert_array_equal(load_dataset("d.mat").views[1], square)


@pytest.mark.parametrize(
    ("variables", "candidates", "setting"),
    [
        (lambda a, b, y: {"X": make_cell(a, b), "gt": y, "Y": y[::-1]}, "gt, Y", "labels=gt"),
        (lambda a, b, y: {"X": make_cell(a, b), "Y": make_cell(y, y[::-1])}, "Y1, Y2", "labels=Y1"),
        (lambda a, b, y: {"X": make_cell(a, b), "Z": make_cell(-a, -b), "y": y}, "Z1", "views=X"),
        (lambda a, b, y: {"x1": a, "x2": b, "hog": -b, "y": y}, "hog", "views=x1+x2"),
        (lambda a, b, y: {"p": a, "q": b, "r": -b.T, "y": y}, "r (7 × 30)", "views=p+q"),
        (lambda a, b, y: {"p": a, "q": b, "r": b[:-1], "y": y}, "r has 29", "views=p+q"),
    ],
)
def test_ambiguity_error_suggests_a_setting(
    variables, candidates, setting, expected_data, assert_loads, get_error_message
):
    savemat("data.mat", variables(*expected_data))
    message = get_error_message("data.mat")
    assert candidates in message
    assert f"data.mat:{setting}" in message
    assert_loads(f"data.mat:{setting}")


def test_ambiguous_orientation_raises(expected_data, get_error_message):
    savemat("d.mat", {"X": make_cell(expected_data[0], -expected_data[0])})
    assert "d.mat:samples=rows or d.mat:samples=columns" in get_error_message("d.mat")
    assert load_dataset("d.mat:samples=rows").views.n_samples == 30
    assert load_dataset("d.mat:samples=columns").views.n_samples == 4


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (lambda a, b, y: {"X": make_cell(a, b[1:]), "Y": y}, "X1 has 30, X2 has 29"),
        (lambda a, b, y: {"x1": a, "x2": a[1:]}, "unequal row counts"),
        (lambda a, b, y: {"x1": a, "x2": b[1:]}, "x1 has 30, x2 has 29"),
        (lambda a, b, y: {"X": make_cell(a, b), "Y": y[1:]}, "29 labels"),
        (lambda a, b, y: {"p": a, "q": b, "Y": y[1:]}, "29 labels"),
        (lambda a, b, y: {"X": make_cell(a, b), "Y": y * np.nan}, "labels=none"),
        (lambda a, b, y: {"X": make_cell(a, b), "label": a > 0}, "one class a sample"),
        (lambda a, b, y: {"X": make_cell(a, b), "Y": a > 0}, "one class a sample"),
        (lambda a, b, y: {"X": make_cell(a, "words"), "Y": y}, "View 'X2'"),
        (lambda a, b, y: {"X": make_cell(a, b * 1j), "Y": y}, "real numbers"),
        (lambda a, b, y: {"X": make_cell(a, np.where(b == b[4, 2], np.inf, b))}, "row 5, column 3"),
        (lambda a, b, y: {"k": 3}, "No variable is a matrix"),
    ],
)
def test_bad_variables(variables, expected, expected_data, get_error_message):
    savemat("data.mat", variables(*expected_data))
    message = get_error_message("data.mat")
    assert message.startswith("data.mat: ")
    assert expected in message


def test_missing_views_from_nan_and_from_masks(expected_data):
    a, b, y = expected_data
    present = np.column_stack([np.arange(30) >= 5, np.arange(30) < 22])
    zeroed = make_cell(a * present[:, :1], b * present[:, 1:])
    with_nan = [np.where(present[:, :1], a, np.nan).T, np.where(present[:, 1:], b, np.nan).T]
    row_numbers = [np.flatnonzero(is_present) + 1 for is_present in present.T]
    files = [
        {"X": make_cell(*with_nan)},
        {"X": zeroed, "ind": present},
        {"X": zeroed, "missing": ~present.T},
        {"X": zeroed, "index": make_cell(*row_numbers)},
    ]
    for variables in files:
        savemat("d.mat", {**variables, "Y": y})
        np.testing.assert_array_equal(load_dataset("d.mat").views.present, present)
        assert list(load_dataset("d.mat:views=X1").ids) == list(range(6, 31))
    savemat("d.mat", {"X": make_cell(a, b), "Y": y, "Sn": present})
    np.testing.assert_array_equal(load_dataset("d.mat:mask=Sn").views[0], zeroed[0, 0])
    savemat("d.mat", {"X": zeroed, "Y": y})
    assert load_dataset("d.mat").views.is_complete


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("d.mat", savemat),
        ("d.mat", lambda path, variables: savemat(path, variables, do_compression=True)),
        ("d.mat", save_v73),
        ("d.npz", lambda path, variables: np.savez(path, **variables)),
    ],
)
def test_truncated_files_raise(name, save, expected_data, get_error_message):
    save(name, {"Y": expected_data[2], "X1": expected_data[0], "X2": expected_data[1]})
    content = Path(name).read_bytes()
    for size in (0, 3, 130, len(content) // 2, len(content) - 9):
        Path(name).write_bytes(content[:size])
        assert ("truncated" if size else "empty") in get_error_message(name)


@pytest.mark.parametrize("trailing", [b"\n", bytes(13), b"</body></html>" * 99])
@pytest.mark.parametrize("compressed", [False, True])
def test_trailing_bytes_are_reported(compressed, trailing, expected_data, assert_loads):
    variables = {"Y": expected_data[2], "X": make_cell(*expected_data[:2])}
    savemat("d.mat", variables, do_compression=compressed)
    Path("d.mat").write_bytes(Path("d.mat").read_bytes() + trailing)
    assert f"{len(trailing):,} bytes after" in assert_loads("d.mat").cautions[0]


def test_features_are_read_with_a_cell_array_of_graphs(expected_data):
    a, b, y = expected_data
    graphs = make_cell(*(sparse.csc_array(1.0 * (x @ x.T > 1)) for x in (a, b)))
    savemat("d.mat", {"adj": graphs, "X": a, "Y": y})
    assert load_dataset("d.mat").views.names == ("X", "adj1", "adj2")
    savemat("d.mat", {"data": make_cell(a, b), "extra": -a, "Y": y})
    assert load_dataset("d.mat").cautions == ["Left out: extra."]


def test_r_integer_na_is_a_missing_value(expected_data):
    counts, labels = (expected_data[0] * 100).astype("i4"), expected_data[2].astype("i4")
    counts[3, 1] = labels[5] = -(2**31)
    savemat("d.mat", {"X": make_cell(counts, expected_data[1]), "Y": labels})
    dataset = load_dataset("d.mat")
    assert dataset.views[0][3, 1] == pytest.approx(np.delete(counts[:, 1], 3).mean())
    assert (dataset.n_classes, dataset.classes[5]) == (3, -1)


def test_size_is_checked_before_unpacking(expected_data, get_error_message):
    savemat("v5.mat", {})
    compressed = zlib.compress(struct.pack("<II", 14, 4 * 10**9) + bytes(100))
    with Path("v5.mat").open("ab") as file:
        file.write(3 * (struct.pack("<II", 15, len(compressed)) + compressed))
    save_v73("v73.mat", {"Y": expected_data[2]})
    with h5py.File("v73.mat", "a") as file:
        file.create_dataset("X", shape=(10**6, 10**5), dtype="f8", chunks=True)
    nested = make_cell(expected_data[0])
    for _ in range(12):
        nested = make_cell(nested)
    savemat("deep.mat", {"X": nested})
    for name in ("v5.mat", "v73.mat", "deep.mat"):
        assert "exceeds the limit" in get_error_message(name)


def test_hdf5_links_to_other_files_are_not_followed(expected_data, get_error_message):
    save_v73("other.mat", {"X": expected_data[0]})
    save_v73("d.mat", {"Y": expected_data[2]})
    with h5py.File("d.mat", "a") as file:
        file["X"] = h5py.ExternalLink("other.mat", "X")
    assert "another file" in get_error_message("d.mat")


def test_npz(expected_data, assert_loads, get_error_message):
    a, b, y = expected_data
    ids = np.array([f"s{i}" for i in range(30)])
    np.savez("d.npz", view_0=a, view_1=b, labels=np.array(["p", "q", "r"])[y - 1], ids=ids)
    assert list(assert_loads("d.npz").ids) == list(ids)
    np.savez_compressed("bare.npz", a, b, y)
    assert_loads("bare.npz")
    sparse.save_npz("one.npz", sparse.csr_array(a))
    np.testing.assert_array_equal(load_dataset("one.npz").views[0].toarray(), a)
    np.savez("narrow.npz", p=a, q=b[:, :1], r=b, weights=b[:, 0], y=y, classes=list("wxyz"))
    assert load_dataset("narrow.npz").views.widths == (4, 1, 7)
    np.savez("same.npz", p=a, q=-a)
    assert load_dataset("same.npz").views.n_samples == 30
    assert load_dataset("d.npz:kinds=auto+counts").views.kinds == ("real", "counts")
    assert "Did you mean 'counts'" in get_error_message("d.npz:kinds=count")


def test_npz_is_never_unpickled(expected_data, get_error_message):
    class UnpickleDetector:
        def __reduce__(self):
            return os.mkdir, ("unpickled",)

    np.savez("d.npz", a=expected_data[0], labels=np.array([UnpickleDetector()] * 30))
    assert "pickle" in get_error_message("d.npz")
    assert "pickle" in get_error_message("d.npz:views=a")
    assert not Path("unpickled").exists()


@pytest.mark.real_data
def test_real_layouts():
    directory = Path(os.environ["MVBENCH_DATA"]) / "layouts"
    if not directory.is_dir():
        pytest.skip("MVBENCH_DATA has no `layouts` directory")
    for expected in json.loads((directory / "expected.json").read_text()):
        dataset = load_dataset(directory / expected["file"])
        present = expected.get("present_per_view", [expected["samples"]] * len(expected["widths"]))
        assert dataset.views.n_samples == expected["samples"]
        assert list(dataset.views.widths) == expected["widths"]
        assert dataset.n_classes == expected["classes"]
        assert list(dataset.views.present.sum(axis=0)) == present


@pytest.mark.parametrize("name", ["data.mat", "data.h5ad"])
def test_hdf5_file_without_h5py_gives_install_instructions(name, monkeypatch):
    Path(name).write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(512))
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match=r"Install mvbench on Python 3\.14"):
        load_dataset(name)
