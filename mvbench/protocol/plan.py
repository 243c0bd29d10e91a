"""Resolves method and dataset names to a plan, which is a list of experiments."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mvbench.data.dataset import Dataset
from mvbench.data.variants import make_variant
from mvbench.errors import DataUnavailable, InputError
from mvbench.registry.datasets import load_dataset
from mvbench.registry.discovery import get_registry
from mvbench.registry.methods import MethodLike, ResolvedMethod, find_method
from mvbench.settings import ParsedName, split_names
from mvbench.store.names import has_rate
from mvbench.store.record import Purpose

type MethodsLike = MethodLike | Sequence[MethodLike]
type DatasetLike = str | os.PathLike[str] | Dataset
type DatasetsLike = DatasetLike | Sequence[DatasetLike]


@dataclass(frozen=True)
class UnavailableDataset:
    """A suite's dataset that cannot be loaded on this machine. Its runs are skipped."""

    name: str
    reason: str


@dataclass(frozen=True, eq=False)
class Experiment:
    """One method on one dataset. With `snapshots`, its first seed saves the arrays for figures."""

    method: ResolvedMethod
    dataset: Dataset | UnavailableDataset
    snapshots: bool = False
    purpose: Purpose = "comparison"
    seeds: Sequence[int] = ()
    """If not empty, these override the command's seeds."""

    @property
    def key(self) -> tuple[str, str]:
        return self.method.label, self.dataset.name


def make_experiment(
    method: ResolvedMethod, dataset: Dataset | UnavailableDataset, snapshots: bool = False
) -> Experiment:
    """Return an experiment with purpose "rate" if `dataset` sets a rate, else "comparison"."""
    purpose: Purpose = "rate" if has_rate(dataset.name) else "comparison"
    return Experiment(method, dataset, snapshots, purpose)


def deduplicate_plan(plan: Iterable[Experiment]) -> list[Experiment]:
    """Return the first experiment in `plan` for each method and dataset."""
    by_key: dict[tuple[str, str], Experiment] = {}
    for experiment in plan:
        by_key.setdefault(experiment.key, experiment)
    return list(by_key.values())


def estimate_seconds(experiment: Experiment) -> float:
    """Estimate one fit's CPU time, within a factor of about three for the bundled methods."""
    if isinstance(experiment.dataset, UnavailableDataset):
        return 0.0
    views, method = experiment.dataset.views, experiment.method
    kilorows = len(views) * views.n_samples / 1000
    if method.spec.family != "deep":
        return (0.03 if method.spec.family == "linear" else 0.15) * kilorows
    return 100 * kilorows if method.settings.get("preset") == "paper" else 2 + 0.1 * kilorows


def plan_methods(methods: MethodsLike) -> list[ResolvedMethod]:
    """Resolve `methods`, and drop duplicates. The name `all` expands to every installed method."""
    names: list[MethodLike] = []
    for item in _to_list(methods):
        names += get_registry().methods if item == "all" else [item]
    if not names:
        raise InputError("`methods` is empty. `mvbench list methods` shows the installed ones.")
    by_label: dict[str, ResolvedMethod] = {}
    for method in map(find_method, names):
        if by_label.setdefault(method.label, method).pickled_target != method.pickled_target:
            raise InputError(f"Two classes are called {method.label}. Expected unique names.")
    return list(by_label.values())


def plan_datasets(datasets: DatasetsLike) -> list[Dataset | UnavailableDataset]:
    """Load each of `datasets` once, with suites expanded to their members."""
    by_name: dict[str, Dataset | UnavailableDataset] = {}
    for item in _to_list(datasets):
        if isinstance(item, Dataset):
            if by_name.setdefault(item.name, item) is not item:
                raise InputError(f"Two datasets are called '{item.name}'. Expected unique names.")
            continue
        parsed = ParsedName.parse(os.fspath(item))
        if not isinstance(item, str) or parsed.name not in get_registry().suites:
            if os.fspath(item) not in by_name:
                by_name[os.fspath(item)] = load_dataset(item)
            continue
        for member in get_registry().suites[parsed.name].datasets:
            name = str(ParsedName.parse(member).merge_settings(parsed.settings))
            by_name[name] = by_name.get(name) or load_if_available(name)
    if not by_name:
        raise InputError("`datasets` is empty. `mvbench list datasets` shows the available ones.")
    reasons = [item.reason for item in by_name.values() if isinstance(item, UnavailableDataset)]
    if len(reasons) == len(by_name):
        raise DataUnavailable(f"None of the {len(reasons)} datasets is available. {reasons[0]}")
    return list(by_name.values())


def load_if_available(name: str) -> Dataset | UnavailableDataset:
    try:
        return load_dataset(name)
    except DataUnavailable as error:
        return UnavailableDataset(name, str(error))


def expand_rates(
    datasets: Iterable[Dataset | UnavailableDataset], rates: Mapping[str, Sequence[float]]
) -> Iterator[Dataset | UnavailableDataset]:
    """Yield each dataset, followed by its variant for each setting and non-zero rate in `rates`."""
    for dataset in datasets:
        yield dataset
        if isinstance(dataset, Dataset):
            for setting, values in rates.items():
                for rate in sorted(set(values) - {0}):
                    yield make_variant(dataset, {setting: str(rate)})


def _to_list(value: Any) -> list[Any]:
    """Return `value` as a list. A string is split at commas, unless it is an existing path."""
    if not isinstance(value, str):
        return list(value) if isinstance(value, Iterable) and not hasattr(value, "fit") else [value]
    if os.path.exists(value):  # noqa: PTH110 (`Path.exists` raises for a long list of names)
        return [value]
    return split_names(value)
