"""Loader for UCI Multiple Features, which is included in the package."""

from pathlib import Path

import numpy as np

from mvbench import Dataset
from mvbench_datasets.entry import get_entry


def load_handwritten(name: str) -> Dataset:
    """Load the embedded file, which stores each value as an integer and its number of decimals."""
    entry = get_entry(name)
    with np.load(Path(__file__).with_name("embedded") / "handwritten.npz") as archive:
        powers_of_ten = 10.0 ** np.arange(10)
        matrices = [
            archive[view.name] / powers_of_ten[archive[f"{view.name}_decimals"]]
            for view in entry.views
        ]
        return entry.build_dataset(matrices, archive["digit"])
