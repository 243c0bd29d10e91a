"""`DataFinder`, which loads the datasets that stored runs refer to."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from mvbench.data.dataset import Dataset
from mvbench.data.description import DescribedDataUnavailable
from mvbench.data.variants import VARIANT_SETTINGS, make_variant
from mvbench.errors import InputError, make_lookup_error
from mvbench.files import PathLike
from mvbench.registry.datasets import load_dataset, load_registered
from mvbench.registry.discovery import get_registry
from mvbench.settings import ParsedName
from mvbench.store.record import Run

type UserData = Mapping[str, PathLike | Dataset]


class DataFinder:
    """Loads datasets named in results. A name is opened as a path only if the user gave it."""

    def __init__(self, runs: Iterable[Run], user_data: UserData | None) -> None:
        parsed_names = [ParsedName.parse(name) for name in {run.dataset for run in runs}]
        pairs = [(ParsedName.parse(name), data) for name, data in (user_data or {}).items()]
        self._user_data = sorted(pairs, key=lambda pair: -len(pair[0].settings))
        for base, _ in self._user_data:
            if not any(_is_variant(parsed, base) for parsed in parsed_names):
                valid_names = map(str, parsed_names)
                raise make_lookup_error("dataset in these results", str(base), valid_names)
        self.class_counts: dict[str, int | None] = {}
        """The number of classes of each dataset requested so far, from its data or catalogue."""

    def find_dataset(self, name: str) -> Dataset | str:
        """Return the dataset called `name`, or a string that says why it is unavailable."""
        dataset = self._load_dataset(name)
        if isinstance(dataset, Dataset):
            self.class_counts[name] = dataset.n_classes
        return dataset

    def _load_dataset(self, name: str) -> Dataset | str:
        parsed = ParsedName.parse(name)
        for base, data in self._user_data:
            if _is_variant(parsed, base):
                # A reader's settings may name other files, so only the user may give those.
                extra_keys = (parsed.settings.keys() - base.settings.keys()) & set(VARIANT_SETTINGS)
                extra = {key: parsed.settings[key] for key in extra_keys}
                if isinstance(data, Dataset):
                    return make_variant(data, extra)
                return load_dataset(data, **extra)
        if parsed.name not in get_registry().datasets:
            return "It is not an installed dataset. Pass its path with --data."
        try:
            return load_registered(name)
        except InputError as error:
            if isinstance(error, DescribedDataUnavailable):
                self.class_counts[name] = error.expected.classes
            return str(error)


def _is_variant(parsed: ParsedName, base: ParsedName) -> bool:
    # The names are compared as paths, so that `./data/` equals `data`.
    return Path(parsed.name) == Path(base.name) and base.settings.items() <= parsed.settings.items()
