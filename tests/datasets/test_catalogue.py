import gzip
import hashlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import load_digits

from mvbench import DataUnavailable, load_dataset
from mvbench.data.kinds import infer_kind
from mvbench.registry.datasets import describe_dataset
from mvbench.toolkit.datasets import read_r_objects
from mvbench_datasets.catalogue import load_catalogue
from mvbench_datasets.entry import get_entry

UNAVAILABLE_DATASETS = [
    "notting-hill",
    "ccv-full",
    "caltech-2v",
    "caltech-3v",
    "caltech-4v",
    "caltech-5v",
]
DOWNLOADED_DATASETS = [
    name
    for name, entry in load_catalogue()["datasets"].items()
    if "files" in entry and name not in UNAVAILABLE_DATASETS
]


@pytest.fixture
def pin_checksum(monkeypatch):
    """A function that pins a catalogue file to the checksum of a file in the working directory."""
    monkeypatch.setenv("MVBENCH_DATA", ".")

    def pin_file(name):
        content = Path(name).read_bytes()
        file_entry = {
            "url": "",
            "size": len(content),
            "sha256": hashlib.sha256(content).hexdigest(),
        }
        monkeypatch.setitem(load_catalogue()["files"], name, file_entry)

    return pin_file


@pytest.mark.parametrize(
    "name",
    ["handwritten", "handwritten-2v", "digit-pairs"]
    + [pytest.param(name, marks=pytest.mark.real_data) for name in DOWNLOADED_DATASETS],
)
def test_dataset_shape_and_kinds_match_the_catalogue(name):
    dataset, expected = load_dataset(name), get_entry(name)
    views = dataset.views
    assert (views.n_samples, dataset.n_classes) == (expected.samples, expected.classes)
    assert (dataset.survival and dataset.survival.n_events) == expected.survival_events
    assert all(sparse.issparse(m) for m, k in zip(views, views.kinds, strict=True) if k == "graph")
    assert list(views.widths) == [view.width for view in expected.views]
    # Dense histograms, as two of msrc-v1's views are, are indistinguishable from real values.
    if name != "msrc-v1":
        inferred = map(infer_kind, views, views.present.sum(axis=0), strict=True)
        assert tuple(inferred) == views.kinds


def test_suites_list_only_catalogue_datasets():
    for suite in load_catalogue()["suites"].values():
        assert set(suite["datasets"]) <= set(load_catalogue()["datasets"])


def test_held_out_sets_are_in_no_other_suite():
    suites = {name: set(suite["datasets"]) for name, suite in load_catalogue()["suites"].items()}
    held_out = suites.pop("held-out")
    assert len(held_out) == 13
    assert not held_out & set().union(*suites.values())
    assert len(suites["development"]) == 28
    assert suites["core"] | suites["extended"] | suites["tuning"] < suites["development"]
    assert len({get_entry(name).source for name in suites["tuning"]}) == 12


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("snareseq", {"BJ": 201, "GM": 324, "H1": 379, "K562": 143}),
        ("tcga-breast", {"Basal": 45, "Her2": 30, "LumA": 75}),
        ("a549", {"0 h": 583, "1 h": 983, "3 h": 1075}),
    ],
)
def test_class_names_match_the_source_files(name, sizes):
    assert describe_dataset(name).class_sizes == sizes


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "tables"),
    [
        ("patchseq", 2),
        ("a549", 3),
        ("tcga-breast", 3),
        ("tcga-kirc", 4),
        ("tcga-lusc", 2),
        ("tcga-gbm", 2),
        ("tcga-brca", 3),
    ],
)
def test_r_tables_have_the_dataset_sample_order(name, tables):
    def collect_axes(value):
        if isinstance(value, dict):
            return [axis for member in value.values() for axis in collect_axes(member)]
        if hasattr(value, "coords"):
            return [axis.values for axis in value.coords.values()]
        return [value.index] if hasattr(value, "index") else getattr(value, "dimnames", [])

    ids = load_dataset(name).ids.tolist()
    all_axes = [
        axis
        for path in get_entry(name).fetch_files()
        for axis in collect_axes(read_r_objects(path))
    ]
    assert sum(list(axis) == ids for axis in all_axes) == tables


def test_handwritten_matches_published_values():
    dataset = load_dataset("handwritten:views=fou+kar+mor")
    assert dataset.views[0][0, :3].tolist() == [0.065882, 0.19731, 0.10383]
    assert dataset.views[1][0, :3].tolist() == [-10.297, -11.667, 11.561]
    assert dataset.views[2][-1].tolist() == [1, 1, 1, 133.92, 1.5646, 3808]
    assert np.bincount(dataset.labels).tolist() == [200] * 10


def test_digit_pairs():
    images, digits = load_digits(return_X_y=True)
    dataset = load_dataset("digit-pairs")
    np.testing.assert_array_equal(dataset.views[0] * 16, images)
    row_by_image = {tuple(image): row for row, image in enumerate(images)}
    pair_indices = np.array([row_by_image[tuple(image)] for image in dataset.views[1] * 16])
    assert sorted(pair_indices) == list(range(1797))
    assert (pair_indices != np.arange(1797)).all()
    assert (digits[pair_indices] == digits).all()


def test_embedded_datasets_import_no_heavy_library():
    code = (
        "import sys, mvbench; [mvbench.load_dataset(n) for n in ('handwritten', 'digit-pairs')];"
        "sys.exit(', '.join({'pandas', 'h5py', 'sklearn', 'torch'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.real_data
def test_bbc2012_counts_and_class_sizes():
    dataset = load_dataset("bbc2012")
    assert [(view.nnz, view.sum()) for view in dataset.views] == [
        (156341, 209043),
        (132793, 173376),
    ]
    assert np.bincount(dataset.classes).tolist() == [482, 359, 401, 370, 400]


@pytest.mark.real_data
def test_3sources_416_has_missing_views():
    description = describe_dataset("3sources-416")
    assert [416 - view.missing_rows for view in description.views] == [352, 302, 294]
    assert description.incomplete_samples == 416 - 169


@pytest.mark.parametrize("name", UNAVAILABLE_DATASETS)
def test_unavailable_dataset_has_a_description(name, monkeypatch):
    monkeypatch.setenv("MVBENCH_DATA", ".")
    description = describe_dataset(name)
    assert description.samples in (1400, 4660, 6773)
    assert "not run on the real file" in description.notes[0]
    with pytest.raises(DataUnavailable) as error:
        load_dataset(name)
    assert description.unavailable == str(error.value)
    assert len(description.unavailable) < 800
    assert "https://" in description.unavailable


@pytest.mark.parametrize(
    ("name", "widths", "is_transposed", "label", "expected"),
    [
        ("notting-hill", [3304, 2000, 6750], True, "gt", [2, 1, 3]),
        ("ccv-full", [4000, 5000, 5000], False, "Y", [2, 3, 1]),
        ("caltech-3v", [40, 254, 1984, 512, 928], False, "Y", [1, 2, 5]),
        ("caltech-5v", [40, 254, 1984, 512, 928], False, "Y", [1, 2, 5, 4, 3]),
    ],
)
def test_loaders_read_small_files_with_the_catalogue_layout(
    name, widths, is_transposed, label, expected, pin_checksum
):
    variables = {
        f"X{number}": np.full((width, 12) if is_transposed else (12, width), number)
        for number, width in enumerate(widths, 1)
    }
    (file,) = get_entry(name).files
    savemat(file, {**variables, label: np.arange(12) % 3})
    pin_checksum(file)
    dataset = load_dataset(name)
    assert [view[0, 0] for view in dataset.views] == expected
    assert (dataset.views.n_samples, dataset.n_classes) == (12, 3)


def test_the_mnist_recipes_and_their_cache(pin_checksum):
    digits = np.arange(100, dtype=np.uint8) % 10
    images = np.zeros((100, 28, 28), dtype=np.uint8)
    images[:, 13:15, 4:24] = 100 + 10 * digits[:, None, None]
    Path("mnist").mkdir()
    contents = [bytes(16) + images.tobytes(), bytes(8) + digits.tobytes()] * 2
    for file, content in zip(get_entry("noisy-mnist").files, contents, strict=True):
        Path(file).write_bytes(gzip.compress(content))
        pin_checksum(file)

    pairs = load_dataset("multi-mnist")
    np.testing.assert_allclose(pairs.views[1].max(axis=1) * 255, 100 + 10 * pairs.labels, rtol=1e-6)
    gaussian = load_dataset("noisy-mnist")
    clean, noisy = gaussian.views
    # Black pixels plus noise of σ 0.5 are clipped to 0 half the time, and to 1 beyond 2σ.
    assert (noisy[clean == 0] == 0).mean() == pytest.approx(0.5, abs=0.01)
    assert (noisy[clean == 0] == 1).mean() == pytest.approx(0.0228, abs=0.002)
    rotated, uniform = load_dataset("noisy-mnist:recipe=rotated").views
    assert uniform[clean == 0].mean() == pytest.approx(0.5, abs=0.01)
    y, x = np.mgrid[:28, :28].reshape(2, -1) - 13.5
    angles = np.degrees(np.arctan2(2 * rotated @ (x * y), rotated @ (x**2 - y**2))) / 2
    assert -46 < angles.min() < -40 < 40 < angles.max() < 46

    Path("mnist").rename("elsewhere")
    assert load_dataset("noisy-mnist").checksum == gaussian.checksum


def test_docs_list_every_dataset_and_suite():
    page = (Path(__file__).parents[2] / "docs/datasets.md").read_text(encoding="utf-8")
    names = [*load_catalogue()["datasets"], *load_catalogue()["suites"]]
    assert [name for name in names if f"`{name}`" not in page and name != "synthetic"] == []
