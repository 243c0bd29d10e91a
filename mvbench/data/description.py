"""The dataset metadata that `mvbench info` displays."""

from typing import Self

import msgspec
import numpy as np
from scipy import sparse

from mvbench.data.dataset import Dataset
from mvbench.data.kinds import Kind
from mvbench.errors import DataUnavailable


class ViewDescription(msgspec.Struct, frozen=True, kw_only=True):
    """Metadata of one view.

    Attributes
    ----------
    name : str
        The name of the view.
    width : int
        The number of features.
    kind : {"counts", "real", "pixels", "graph"}
        The kind of its values.
    sparse : bool or None
        Whether it is stored as a sparse matrix. None if the file is unavailable.
    missing_rows : int or None
        The number of samples that lack this view. None if the file is unavailable.
    """

    name: str
    width: int
    kind: Kind
    sparse: bool | None = None
    missing_rows: int | None = None


class DatasetDescription(msgspec.Struct, frozen=True, kw_only=True):
    """Metadata of a dataset. `msgspec.to_builtins` converts it to JSON types.

    Attributes
    ----------
    name, credit, terms, stand_in, paired_by_class, notes
        The `Dataset` attributes of the same names.
    samples : int
        The number of samples.
    classes : int or None
        The number of classes. None without labels.
    views : list of ViewDescription
        The metadata of each view.
    class_sizes : dict of str to int
        The number of samples in each class, by class name.
    survival_events : int or None
        The number of observed events. None without survival data.
    without_follow_up : int
        The number of samples whose survival time is missing.
    annotations : list of str
        The names of the annotation columns.
    incomplete_samples : int or None
        The number of samples that lack at least one view. None if the file is unavailable.
    imputed_cells : int
        The number of missing values that were imputed.
    checksum : str or None
        The checksum of the loaded values, as results record it.
    unavailable : str
        The reason why the file is unavailable, if it is. The other fields then come from the
        catalogue.
    """

    name: str
    samples: int
    classes: int | None
    views: list[ViewDescription]
    class_sizes: dict[str, int] = {}
    survival_events: int | None = None
    without_follow_up: int = 0
    annotations: list[str] = []
    incomplete_samples: int | None = None
    imputed_cells: int = 0
    credit: str = ""
    terms: str = ""
    checksum: str | None = None
    stand_in: str = ""
    paired_by_class: bool = False
    notes: list[str] = []
    unavailable: str = ""

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        """Return the description of the loaded `dataset`."""
        views, labels, survival = dataset.views, dataset.label_names, dataset.survival
        sizes = () if labels is None else np.unique(labels, return_counts=True)
        return cls(
            name=dataset.name,
            samples=views.n_samples,
            classes=dataset.n_classes,
            views=[
                ViewDescription(
                    name=views.names[v],
                    width=matrix.shape[1],
                    kind=views.kinds[v],
                    sparse=sparse.issparse(matrix),
                    missing_rows=int((~views.present[:, v]).sum()),
                )
                for v, matrix in enumerate(views)
            ],
            class_sizes={str(label): int(size) for label, size in zip(*sizes, strict=True)},
            survival_events=None if survival is None else survival.n_events,
            without_follow_up=0 if survival is None else int((~survival.has_follow_up).sum()),
            annotations=list(dataset.annotations),
            incomplete_samples=int((~views.present.all(axis=1)).sum()),
            imputed_cells=views.imputed_cells,
            credit=dataset.credit,
            terms=dataset.terms,
            checksum=dataset.checksum,
            stand_in=dataset.stand_in,
            paired_by_class=dataset.paired_by_class,
            notes=list(dataset.notes),
        )


class DescribedDataUnavailable(DataUnavailable):
    """A `DataUnavailable` error that also describes the unavailable dataset.

    Parameters
    ----------
    message : str
        The error message.
    expected : DatasetDescription
        The metadata that the dataset is expected to have. It is stored as `expected`.
    """

    def __init__(self, message: str, expected: DatasetDescription) -> None:
        super().__init__(message, expected)
        self.expected = expected

    def __str__(self) -> str:
        return str(self.args[0])
