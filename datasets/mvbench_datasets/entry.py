"""A dataset's catalogue entry: its files, and the metadata that its loader attaches."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from scipy import sparse

from mvbench import Array, Dataset, DataUnavailable, Matrix, Views
from mvbench.toolkit import datasets
from mvbench_datasets.catalogue import load_catalogue


class CatalogueEntry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One table under `datasets` in `catalogue.toml`."""

    name: str
    loader: str
    summary: str
    source: str
    samples: int
    classes: int | None = None
    survival_events: int | None = None
    views: list[datasets.ViewDescription]
    files: list[str] = []
    variables: str = ""
    """The MATLAB variables that hold the views, where the file has others too."""
    labels: str = ""
    """The MATLAB variable that holds the labels, where the file has two."""
    unlabelled: int | None = None
    """The label value that marks unlabelled samples in a MATLAB file. They are dropped."""
    paired_by_class: bool = False
    stand_in: str = ""
    notes: list[str] = []

    def fetch_files(self) -> list[Path]:
        """Return the local paths of `files`, downloading them if necessary."""
        try:
            return [remote.fetch_file() for remote in self._get_remote_files()]
        except DataUnavailable as error:
            expected = datasets.DatasetDescription(
                samples=self.samples,
                classes=self.classes,
                survival_events=self.survival_events,
                views=self.views,
                **self._get_metadata(),
            )
            raise datasets.DescribedDataUnavailable(str(error), expected) from None

    def load_arrays(self, recipe: str, build: Callable[..., dict[str, Array]]) -> dict[str, Array]:
        """Return `build(*paths)` for the entry's files, cached under `recipe`.

        Change `recipe` whenever `build` changes.
        """
        checksums = "".join(remote.sha256 for remote in self._get_remote_files())
        key = f"{self.name}-{recipe}-{hashlib.sha256(checksums.encode()).hexdigest()[:12]}"
        return datasets.load_cached_arrays(key, lambda: build(*self.fetch_files()))

    def build_dataset(
        self,
        matrices: Sequence[Matrix],
        labels: Array | None,
        present: Array | None = None,
        **fields: Any,
    ) -> Dataset:
        """Return a `Dataset` with the entry's metadata and further `fields`, such as `ids`."""
        names, kinds = [view.name for view in self.views], [view.kind for view in self.views]
        pairs = zip(matrices, kinds, strict=True)
        matrices = [sparse.csr_array(view) if kind == "graph" else view for view, kind in pairs]
        views = Views.of(matrices, names=names, kinds=kinds, present=present)
        return Dataset(views=views, labels=labels, **fields, **self._get_metadata())

    def _get_remote_files(self) -> list[datasets.RemoteFile]:
        pinned_files = load_catalogue()["files"]
        return [datasets.RemoteFile(name=name, **pinned_files[name]) for name in self.files]

    def _get_metadata(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "paired_by_class": self.paired_by_class,
            "stand_in": self.stand_in,
            "notes": list(self.notes),
            **load_catalogue()["sources"][self.source],
        }


@cache
def get_entry(name: str) -> CatalogueEntry:
    return msgspec.convert({"name": name, **load_catalogue()["datasets"][name]}, CatalogueEntry)
