import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

from mvbench import Dataset, InputError, Views, load_dataset
from mvbench.data.matrix import dense
from mvbench.data.variants import make_variant
from mvbench.registry.datasets import load_registered


def test_views_are_selected_in_the_requested_order():
    full, selected = load_dataset("handwritten"), load_dataset("handwritten", views=["fou", "fac"])
    assert selected.name == "handwritten:views=fou+fac"
    assert selected.checksum == load_dataset("handwritten-2v").checksum
    np.testing.assert_array_equal(selected.views[1], full.views[0])


def test_a_sample_left_with_no_view_is_dropped():
    dataset = Dataset(views=[[[1.0], [np.nan], [3]], [[4], [5], [6]]], labels=["p", "q", "r"])
    variant = make_variant(dataset, {"views": "view1"})
    assert (list(variant.labels), list(variant.ids)) == (["p", "r"], [1, 3])
    assert "left out" in variant.notes[0]


@pytest.mark.parametrize("base", ["synthetic:views=2", "synthetic:views=6:kind=counts"])
def test_missing_views(base):
    complete_views = load_dataset(base).views
    previous_mask = complete_views.present
    for fraction in (0.1, 0.5, 1):
        views = load_dataset(base, missing=fraction).views
        assert (~views.present.all(axis=1)).sum() == 1000 * fraction
        assert views.present.any(axis=1).all()
        assert (views.present <= previous_mask).all()
        for matrix, full, is_present in zip(views, complete_views, views.present.T, strict=True):
            assert sparse.issparse(matrix) == sparse.issparse(full)
            np.testing.assert_array_equal(dense(matrix), dense(full) * is_present[:, None])
        previous_mask = views.present
    assert np.ptp(previous_mask.mean(axis=0)) < 0.1
    assert (load_dataset(base, missing=1).views.present == previous_mask).all()
    assert (load_dataset(base, missing=1, mask_seed=1).views.present != previous_mask).any()


@pytest.mark.parametrize("kind", ["real", "counts"])
def test_noisy_rows_keep_the_scale_and_are_uninformative(kind):
    clean = load_dataset("synthetic", kind=kind, noise=0.1, width=600)
    noisy = make_variant(clean, {"noisy_rows": "0.4", "noisy_view": "view2"}).views
    before, after = dense(clean.views[1]), dense(noisy[1])
    changed = (before != after).any(axis=1)
    assert changed.sum() == 400
    assert noisy[0] is clean.views[0]
    assert sparse.issparse(noisy[1]) == (kind == "counts")
    assert after[changed].std() == pytest.approx(before.std(), rel=0.2)
    classifier = KNeighborsClassifier().fit(before[~changed], clean.labels[~changed])
    assert classifier.score(before[changed], clean.labels[changed]) > 0.9
    assert classifier.score(after[changed], clean.labels[changed]) < 0.3


@pytest.mark.parametrize("density", [0.02, 0.5])
@pytest.mark.parametrize("setting", ["missing", "noisy_rows"])
def test_dense_and_sparse_graphs_stay_symmetric(setting, density):
    links = np.triu(np.random.default_rng(0).random((80, 80)) < density, 1)
    graph = (links | links.T).astype(float)
    variants = [
        make_variant(Dataset(views=Views.of([matrix, graph[:, :5]])), {setting: "0.5"})
        for matrix in (graph, sparse.csr_array(graph))
    ]
    assert variants[0].checksum == variants[1].checksum
    result = dense(variants[0].views[0])
    assert (result == result.T).all()
    assert (result != graph).any()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("handwriten", "Did you mean 'handwritten'"),
        ("core", "is a suite"),
        ("nothing/here.mat", "no file or directory"),
        ("handwritten:mising=0.1", "Did you mean 'missing'"),
        ("handwritten:views=fou+fak", "Did you mean 'fac'"),
        ("handwritten:views=fou+fou", "twice"),
        ("handwritten:missing=30", "invalid value '30' for 'missing'"),
        ("handwritten:views=fou:missing=0.1", "only 0 have more than one"),
        ("synthetic:samples=3", "clusters=5 must be at most samples=3"),
        ("synthetic:samples=10000000:width=1000", "exceed the limit"),
        ("synthetic:noise=nan", "invalid value 'nan' for 'noise'"),
    ],
)
def test_invalid_names_and_settings_raise(text, expected, get_error_message):
    assert expected in get_error_message(text)


def test_load_registered_rejects_paths(expected_data):
    np.savez("d.npz", a=expected_data[0])
    assert load_dataset("d.npz").name == "d.npz"
    with pytest.raises(InputError, match="Unknown dataset"):
        load_registered("d.npz")


def test_synthetic_shapes():
    dataset = load_dataset("synthetic:samples=700:views=4:clusters=3:width=9:imbalance=4")
    assert dataset.views.widths == (9,) * 4
    assert dataset.views[0].dtype == np.float32
    np.testing.assert_allclose(np.bincount(dataset.labels), [400, 200, 100], atol=1)
    assert load_dataset("synthetic:views=view3+view1").views.names == ("view3", "view1")
    assert load_dataset("synthetic:seed=0").checksum == load_dataset("synthetic").checksum
    assert load_dataset("synthetic:seed=1").checksum != load_dataset("synthetic").checksum


def test_synthetic_difficulty():
    def compute_ari(text):
        dataset = load_dataset(text)
        kmeans = KMeans(dataset.n_classes, n_init=3, random_state=0).fit(np.hstack(dataset.views))
        return adjusted_rand_score(dataset.labels, kmeans.labels_)

    assert compute_ari("synthetic:views=view1") < compute_ari("synthetic") < 0.95
    assert compute_ari("synthetic") > 0.6
    assert compute_ari("synthetic:noise=0.05:clusters=20") == 1
