"""Expands a study to the variants to run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

from mvbench.data.dataset import Dataset
from mvbench.data.variants import VARIANT_SETTINGS, make_variant
from mvbench.errors import InputError, make_lookup_error
from mvbench.protocol.plan import Experiment, UnavailableDataset, make_experiment
from mvbench.registry.methods import ResolvedMethod
from mvbench.registry.specs import Study
from mvbench.store.names import has_rate
from mvbench.store.record import Purpose

MAX_VARIANTS = 1000


@dataclass(frozen=True)
class Variant:
    label: str
    experiment: Experiment
    point: tuple[str, ...] = ()
    """The variant's value on each axis of the grid, or empty if it is not a grid point."""


@dataclass(frozen=True)
class StudyPlan:
    """One study on one dataset."""

    study: Study
    default: Experiment
    variants: Sequence[Variant]


def select_studies(
    method: ResolvedMethod, names: Sequence[str], grid: Mapping[str, Sequence[Any]]
) -> list[Study]:
    """Return the studies in `names` and one for `grid`, or all declared ones if both are empty."""
    declared = {study.name: study for study in method.spec.studies}
    for name in names:
        if name not in declared:
            raise make_lookup_error(f"{method.spec.name} study", name, declared)
    studies = [declared[name] for name in names]
    if grid:
        if not 0 < (size := prod(map(len, grid.values()))) <= MAX_VARIANTS:
            raise InputError(f"The grid has {size:,} points; expected 1 to {MAX_VARIANTS:,}.")
        studies.append(Study(name="-by-".join(grid), summary="", vary=grid))
    if not studies and not declared:
        raise InputError(f"{method.label} declares no study. Give a grid: --vary KEY=V1,V2.")
    return studies or list(declared.values())


def plan_studies(
    method: ResolvedMethod,
    datasets: Sequence[Dataset | UnavailableDataset],
    studies: Sequence[Study],
) -> list[StudyPlan]:
    plans = []
    for dataset in datasets:
        default = make_experiment(method, dataset)
        for study in studies:
            variants = _iter_variants(study, default) if isinstance(dataset, Dataset) else ()
            plans.append(StudyPlan(study, default, list(variants)))
    return plans


def list_experiments(plans: Sequence[StudyPlan]) -> list[Experiment]:
    experiments = []
    for plan in plans:
        experiments += [plan.default, *(variant.experiment for variant in plan.variants)]
    return experiments


def _iter_variants(study: Study, default: Experiment) -> Iterator[Variant]:
    assert isinstance(default.dataset, Dataset)
    views = default.dataset.views.names
    axes = [dict.fromkeys(map(str, values)) for values in study.vary.values()]
    for point in product(*axes) if axes else ():
        settings = dict(zip(study.vary, point, strict=True))
        label = ", ".join(f"{key}={value}" for key, value in settings.items())
        yield Variant(label, _apply_settings(default, settings), point)
    for label, changes in study.variants.items():
        for view in views if "{view}" in label else views[:1]:
            settings = {key: str(value).replace("{view}", view) for key, value in changes.items()}
            yield Variant(label.replace("{view}", view), _apply_settings(default, settings))
    if study.leading_views:
        for count in range(2, len(views) + 1):
            subset = {"views": "+".join(views[:count])} if count < len(views) else {}
            yield Variant(f"first {count} views", _apply_settings(default, subset), (str(count),))


def _apply_settings(default: Experiment, settings: Mapping[str, str]) -> Experiment:
    """Return `default` with `VARIANT_SETTINGS` applied to its data, and the rest to its method."""
    assert isinstance(default.dataset, Dataset)
    data_settings = {key: value for key, value in settings.items() if key in VARIANT_SETTINGS}
    method_settings = {key: value for key, value in settings.items() if key not in data_settings}
    method = default.method.merge_settings(method_settings) if method_settings else default.method
    dataset = make_variant(default.dataset, data_settings)
    purpose: Purpose = "rate" if has_rate(dataset.name) and not method_settings else "study"
    return replace(default, method=method, dataset=dataset, purpose=purpose)
