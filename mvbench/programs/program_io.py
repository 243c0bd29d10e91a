"""Writes the views for an external program, and reads its labels."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import io

from mvbench.data.matrix import Array, dense
from mvbench.data.views import Views
from mvbench.errors import FitError

type ViewsFormat = Literal["csv", "mat", "npz"]
type LabelsFormat = Literal["txt", "mat", "npy"]


def write_views(views: Views, directory: Path, file_format: ViewsFormat) -> Path:
    """Write `views` under `directory`, with samples as rows, and return the path.

    The mask `present`, with shape (n_samples, n_views), is written only if a view is missing.
    """
    path = directory / ("views" if file_format == "csv" else f"views.{file_format}")
    arrays: dict[str, Any] = {}
    if not views.is_complete:
        arrays["present"] = views.present.astype(np.uint8)
    if file_format == "mat":
        cell_array = np.empty((1, len(views)), dtype=object)
        for index, matrix in enumerate(views):
            cell_array[0, index] = matrix.astype(np.float64)
        io.savemat(path, arrays | {"X": cell_array})
        return path
    # Zero padding makes the names sort in the order of the views.
    n_digits = len(str(len(views)))
    arrays |= {f"view{v + 1:0{n_digits}}": dense(matrix) for v, matrix in enumerate(views)}
    if file_format == "npz":
        np.savez(path, **arrays)
        return path
    path.mkdir()
    for name, values in arrays.items():
        np.savetxt(path / f"{name}.csv", values, fmt="%.9g", delimiter=",")
    return path


def read_labels(path: Path, file_format: LabelsFormat) -> Array:
    """Return the row or column of numbers in the file at `path`. Nothing is unpickled."""
    try:
        if file_format == "txt":
            return np.array(path.read_text(encoding="utf-8-sig").replace(",", " ").split(), float)
        labels = np.load(path) if file_format == "npy" else io.loadmat(path)["labels"]
        return np.asarray(labels).squeeze()
    except KeyError:
        raise FitError("The program's MATLAB file has no variable `labels`.") from None
    except (ValueError, OSError, EOFError, NotImplementedError, io.matlab.MatReadError) as error:
        requirement = "saved with -v7" if file_format == "mat" else "of numbers only"
        raise FitError(f"Labels must be a {file_format} file {requirement}: {error}") from None
