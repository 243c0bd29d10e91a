"""Readers for AnnData and MuData files and in-memory objects."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from mvbench.data.matrix import Array
from mvbench.data.readers.formats.frames import convert_frame
from mvbench.data.readers.formats.validation import check_hdf5, require_h5py, wrap_parse_errors
from mvbench.data.readers.settings import FileSettings
from mvbench.data.readers.source_table import SourceTable, to_text_array
from mvbench.errors import InputError

_ID_COLUMN = "obs_names"
_ASSAY_KEY_PATTERN = re.compile(r"(?i)(?!X_).*(protein|adt|antibod|atac|cite)")


def read_hdf5_tables(path: Path, settings: FileSettings) -> list[SourceTable]:
    require_h5py()
    import h5py

    try:
        from anndata.io import read_elem
    except ImportError:
        raise InputError("This file needs anndata. Install mvbench's `mudata` extra.") from None
    with wrap_parse_errors("an AnnData or MuData file"), h5py.File(path) as file:
        check_hdf5(file)
        if "mod" not in file:
            return _read_modality("X", file, read_elem, settings, "obs")
        order = [name for name in file["mod"].attrs.get("mod-order", []) if name in file["mod"]]
        modalities = {name: file["mod"][name] for name in [*order, *file["mod"]]}
        return _read_modalities(modalities, read_elem(file["obs"]), read_elem, settings)


def convert_anndata(data: Any, settings: FileSettings) -> list[SourceTable]:
    """Return the tables of `data`, an `AnnData` or `MuData` object."""

    def get_slots(modality: Any) -> dict[str, Any]:
        return {key: getattr(modality, key) for key in ("X", "obs", "var", "layers", "obsm")}

    if not hasattr(data, "mod"):
        return _read_modality("X", get_slots(data), _load_into_memory, settings, "obs")
    modalities = {name: get_slots(modality) for name, modality in data.mod.items()}
    return _read_modalities(modalities, data.obs, _load_into_memory, settings)


def _load_into_memory(value: Any) -> Any:
    return value.to_memory() if hasattr(value, "to_memory") else value


def _read_modalities(
    modalities: Mapping[str, Any], obs: Any, read: Callable[[Any], Any], settings: FileSettings
) -> list[SourceTable]:
    # MuData copies each modality's columns as `modality:column`.
    tables = [_convert_obs("obs", obs.loc[:, [":" not in name for name in obs]])]
    for name, slots in modalities.items():
        tables += _read_modality(name, slots, read, settings, f"{name}.obs")
    return tables


def _read_modality(
    name: str, slots: Any, read: Callable[[Any], Any], settings: FileSettings, obs_name: str
) -> list[SourceTable]:
    """Return the `obs` table and the matrices in `slots`, each loaded with `read`.

    Without `X`, the main matrix is `counts`, or else the only matrix in `layers` and `obsm`. Other
    matrices are read if `settings` names them, or if they are assays in `obsm`.
    """
    obs = _convert_obs(obs_name, read(slots["obs"]))
    layers, obsm = (dict(slots.get(slot, {})) for slot in ("layers", "obsm"))
    extra_matrices = {key: matrix for key, matrix in (obsm | layers).items() if key}
    var = read(slots["var"])
    main_matrix = None if slots.get("X") is None else read(slots["X"])
    fallback_keys = ["counts"] if "counts" in extra_matrices else list(extra_matrices)
    if main_matrix is None and len(fallback_keys) == 1:
        main_matrix = read(extra_matrices.pop(fallback_keys[0]))

    def make_view(name: str, matrix: Any, uses_var_names: bool = True) -> SourceTable:
        if sparse.issparse(matrix):
            matrix.check_format()
        values = matrix if sparse.issparse(matrix) else np.asarray(matrix)
        table = SourceTable(name=name, location=name, values=values, samples="rows", origin="numpy")
        names = getattr(matrix, "columns", var.index if uses_var_names else ())
        features = to_text_array(map(str, names)) if (len(names),) == values.shape[1:] else None
        return replace(table, keys=obs.keys, features=features)

    if main_matrix is None:
        reason = "without a matrix X"
        tables = [SourceTable(name=name, location=name, role="ignore", invalid_reason=reason)]
    else:
        has_types = obs_name == "obs" and "feature_types" in var
        types = var["feature_types"].to_numpy(str) if has_types else None
        tables = split_by_assay(make_view(name, main_matrix), types)
    manifest_views = [f for f in settings.files if settings.get_file_setting(f, "role") == "view"]
    for key, matrix in extra_matrices.items():
        full_name = f"{name}.{key}"
        is_requested = any(v.endswith(full_name) for v in settings.view_names + manifest_views)
        if is_requested or (key in obsm and _ASSAY_KEY_PATTERN.match(key)):
            tables.append(make_view(full_name, read(matrix), key in layers))
        else:
            tables.append(SourceTable(name=full_name, location=full_name, role="ignore"))
    return [obs, *tables]


def _convert_obs(name: str, frame: Any) -> SourceTable:
    table = convert_frame(name, frame.rename_axis(_ID_COLUMN), FileSettings(id="none"))
    return replace(table, role="annotations")


def split_by_assay(table: SourceTable, types: Array | None) -> list[SourceTable]:
    """Split the columns of `table` by `types`, of shape (n_features,).

    Each table is named after its feature type, such as `gene-expression` or `antibody-capture`.
    """
    if types is None or len(assays := dict.fromkeys(types.tolist())) < 2:
        return [table]
    matrix = sparse.csr_array(table.values) if sparse.issparse(table.values) else table.values
    tables = []
    for assay in assays:
        name = "-".join(re.findall(r"\w+", assay.lower()))
        values = matrix[:, types == assay]
        features = None if table.features is None else table.features[types == assay]
        tables.append(replace(table, name=name, location=name, values=values, features=features))
    return tables
