"""Loader for the datasets that are distributed as one MATLAB file, optionally zipped."""

from dataclasses import replace
from io import BytesIO
from zipfile import ZipFile

import numpy as np

from mvbench import Dataset, InputError
from mvbench.toolkit.datasets import FileSettings, read_matlab
from mvbench_datasets.entry import get_entry


def load_matlab_file(name: str) -> Dataset:
    entry = get_entry(name)
    (path,) = entry.fetch_files()
    settings = FileSettings(views=entry.variables, labels=entry.labels)
    if path.suffix == ".zip":
        with ZipFile(path) as archive:
            parsed = read_matlab(BytesIO(archive.read(archive.namelist()[0])), settings)
    else:
        parsed = read_matlab(path, settings)

    # The order of the views is not recorded for every file, but their widths are.
    widths = [view.width for view in entry.views]
    actual_widths = [matrix.shape[1] for matrix in parsed.views.values()]
    if sorted(actual_widths) != sorted(widths):
        raise InputError(f"{path}: {name} has views of widths {actual_widths}. Expected {widths}.")
    if actual_widths != widths:
        sorted_views = sorted(parsed.views.items(), key=lambda view: widths.index(view[1].shape[1]))
        parsed = replace(parsed, views=dict(sorted_views))
    matrices, present = parsed.finalise_views()
    dataset = entry.build_dataset(matrices, parsed.labels, present)
    if entry.unlabelled is None:
        return dataset
    return dataset.take(np.flatnonzero(dataset.labels != entry.unlabelled))
