"""Loaders for single-cell datasets and patient cohorts.

All tables in a dataset's pinned files list the samples in the same order.
"""

from typing import Any

import numpy as np
from scipy.fft import dct

from mvbench import Dataset, Survival
from mvbench.toolkit.datasets import read_r_objects
from mvbench_datasets.entry import get_entry

_DAYS_PER_YEAR = 365


def load_patchseq(name: str) -> Dataset:
    objects = _load_r_objects(name)
    cell_types, ids = (_to_strings(objects["meta"][key]) for key in ("RNA family", "Cell"))
    views = [np.asarray(objects["gdata"]).T, objects["edata"].to_numpy(dtype=float)]
    features = _map_feature_names(name, [objects["gdata"].dim_0, objects["edata"].columns])
    return get_entry(name).build_dataset(views, cell_types, ids=ids, features=features)


def load_snareseq(name: str) -> Dataset:
    cells, *views = get_entry(name).fetch_files()
    ids, cell_lines = np.loadtxt(cells, dtype=str, skiprows=1, usecols=(0, 1), unpack=True)
    return get_entry(name).build_dataset([np.load(path) for path in views], cell_lines, ids=ids)


def load_a549(name: str) -> Dataset:
    objects = _load_r_objects(name)["data_A549"]
    rna, atac = objects["data"]["RNA"].T, objects["data"]["ATAC"].T
    n_peaks = get_entry(name).views[1].width
    top_peaks = np.sort(np.argsort(-atac.count_nonzero(axis=0), kind="stable")[:n_peaks])
    hours = objects["labels"]["Time"]
    labels, ids = np.char.add(_to_strings(hours), " h"), _to_strings(hours.index)
    return get_entry(name).build_dataset([rna, atac[:, top_peaks]], labels, ids=ids)


def load_rosmap(name: str) -> Dataset:
    """Load ROSMAP from a training file and a test file for each view, and then for the labels."""
    splits = [np.loadtxt(path, delimiter=",") for path in get_entry(name).fetch_files()]
    *views, labels = map(np.concatenate, zip(splits[::2], splits[1::2], strict=True))
    return get_entry(name).build_dataset(views, labels.astype(int))


def load_tcga_breast(name: str) -> Dataset:
    objects = _load_r_objects(name)["breast.TCGA"]["data.train"]
    views = [np.asarray(objects[view.name]) for view in get_entry(name).views]
    subtypes, ids = _to_strings(objects["subtype"]), _to_strings(objects["mrna"].dim_0)
    return get_entry(name).build_dataset(views, subtypes, ids=ids)


def load_tcga_kirc(name: str) -> Dataset:
    objects = _load_r_objects(name)["KIRC"]
    follow_up = objects["survival"]
    # The views are full sets of principal components. Standardising them would make all patients
    # equidistant. An orthogonal transform preserves distances and evens out the column variances.
    views = [dct(objects[view.name].to_numpy(), norm="ortho") for view in get_entry(name).views]
    survival = Survival(follow_up["Survival"], follow_up["Death"])
    return _build_cohort(name, views, [], follow_up.index, survival)


def load_tcga_lusc(name: str) -> Dataset:
    objects = _load_r_objects(name)["lusc"]
    views = [objects[view.name] for view in get_entry(name).views]
    days = np.rint(objects["survivalTime"] * _DAYS_PER_YEAR)
    survival = Survival(days, objects["censoringStatus"])
    sex = _to_strings(objects["sex"])
    columns = [view.dim_1 for view in views]
    return _build_cohort(name, views, columns, views[0].dim_0, survival, annotations={"sex": sex})


def load_tcga_gbm(name: str) -> Dataset:
    objects = _load_r_objects(name)
    views = [objects["GeneExp"].T, objects["miRNAExp"].T]
    columns = [view.dim_0 for view in views]
    survival = Survival(objects["time"], objects["status"])
    return _build_cohort(name, views, columns, views[0].dim_1, survival)


def load_tcga_brca(name: str) -> Dataset:
    objects = _load_r_objects(name)
    follow_up = objects["Y_multiomic"]
    views = [objects["X_multiomic"]["mirna"], objects["X_multiomic"]["proteomic"]]
    columns = [views[0].columns, views[1].dim_1]
    survival = Survival(follow_up["time"], follow_up["event"])
    return _build_cohort(name, views, columns, follow_up.index, survival)


def _build_cohort(
    name: str, views: list[Any], columns: list[Any], ids: Any, survival: Survival, **fields: Any
) -> Dataset:
    """Return an unlabelled dataset. `columns` has the feature names of each view, or is empty."""
    matrices = [np.asarray(view, dtype=float) for view in views]
    fields |= {"ids": _to_strings(ids), "features": _map_feature_names(name, columns)}
    return get_entry(name).build_dataset(matrices, None, survival=survival, **fields)


def _map_feature_names(name: str, columns: list[Any]) -> dict[str, Any]:
    pairs = zip(get_entry(name).views, columns, strict=False)
    return {view.name: _to_strings(names) for view, names in pairs}


def _load_r_objects(name: str) -> dict[str, Any]:
    """Return the objects in all R files of the dataset `name`, by object name."""
    files = map(read_r_objects, get_entry(name).fetch_files())
    return {key: value for objects in files for key, value in objects.items()}


def _to_strings(values: Any) -> Any:
    return np.array([str(value) for value in np.asarray(values, dtype=object)])
