"""Tests of reading AnnData and MuData, from files and from objects."""

from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from mvbench import Dataset, load_dataset
from mvbench.data.matrix import dense

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def modalities(frames):
    anndata = pytest.importorskip("anndata")
    rna, protein = anndata.AnnData(frames["a"]), anndata.AnnData(frames["b"])
    protein.X = sparse.csr_matrix(protein.X)
    rna.obs["cell_type"] = frames["labels"].species
    rna.obs["leiden"] = ["0", "1"] * 15
    return {"rna": rna, "protein": protein}


def make_mudata(modalities, path=None):
    data = pytest.importorskip("mudata").MuData(modalities)
    return data.write(path) or path if path else data


def test_mudata(modalities, expected_data):
    modalities["protein"] = modalities["protein"][:4:-1].copy()
    for dataset in (
        load_dataset(make_mudata(modalities, "d.h5mu")),
        Dataset(views=make_mudata(modalities)),
    ):
        is_present = np.arange(30) > 4
        assert dataset.views.names == ("rna", "protein")
        assert sparse.issparse(dataset.views[1])
        np.testing.assert_array_equal(dataset.views[0], expected_data[0])
        np.testing.assert_array_equal(
            dense(dataset.views[1]), expected_data[1] * is_present[:, None]
        )
        np.testing.assert_array_equal(dataset.views.present[:, 1], is_present)
        assert list(dataset.labels) == list(modalities["rna"].obs.cell_type)
    assert load_dataset("d.h5mu:labels=rna.leiden").n_classes == 2


def test_modalities_without_x(modalities, assert_loads):
    modalities["airr"] = modalities["protein"].copy()
    modalities["protein"].layers["counts"] = modalities["protein"].X
    modalities["protein"].X = modalities["airr"].X = None
    assert "airr" in assert_loads(make_mudata(modalities, "d.h5mu")).cautions[0]


def test_repeated_barcodes_and_missing_cell_types(modalities):
    modalities["rna"].obs.loc[["s3", "s4"], "cell_type"] = None
    for modality in modalities.values():
        modality.obs_names = [f"s{i % 10}" for i in range(30)]
    dataset = load_dataset(make_mudata(modalities, "d.h5mu"))
    assert np.flatnonzero(dataset.classes < 0).tolist() == [3, 4]


def test_anndata(modalities, expected_data, assert_loads):
    rna = modalities["rna"]
    rna.obsm["protein_expression"], rna.obsm["X_pca"] = expected_data[1], expected_data[0][:, :2]
    rna.write("d.h5ad")
    assert assert_loads("d.h5ad").cautions == ["Left out: X.X_pca."]
    assert load_dataset("d.h5ad:views=X.X_pca").views.widths == (2,)
    assert Dataset(views=rna).checksum == load_dataset("d.h5ad").checksum


def test_directory_of_anndata_files(modalities, assert_loads):
    Path("d").mkdir()
    modalities["rna"].write("d/a.h5ad")
    modalities["protein"][::-1].copy().write("d/b.h5ad")
    assert assert_loads("d").views.names == ("a", "b")
    assert Dataset(views=list(modalities.values())).views.widths == (4, 7)


def test_anndata_feature_names_come_from_var_and_obsm_columns(frames):
    table, protein = frames["a"], frames["b"].add_prefix("CD")
    cells = pytest.importorskip("anndata").AnnData(table)
    cells.obsm["protein"], cells.obsm["atac"] = protein, table.to_numpy() + 2
    cells.write_h5ad("cells.h5ad")
    for dataset in (load_dataset("cells.h5ad"), Dataset(views=cells)):
        assert dataset.feature_names("X") == list(table)
        np.testing.assert_allclose(dense(dataset.views[dataset.views.get_view_index("X")]), table)
        assert dataset.feature_names("X.protein") == list(protein)
        assert dataset.feature_names("X.atac")[-1] == f"column {table.shape[1]}"
