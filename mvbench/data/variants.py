"""The settings that every dataset accepts: view selection and row corruption."""

from collections.abc import Mapping
from dataclasses import fields, replace

import numpy as np

from mvbench.data.corruption import Corruption
from mvbench.data.dataset import Dataset
from mvbench.data.readers.settings import split_view_names
from mvbench.errors import InputError
from mvbench.settings import ParsedName, parse_settings

VARIANT_SETTINGS = ("views", *(field.name for field in fields(Corruption)))


def make_variant(dataset: Dataset, settings: Mapping[str, str], name: str = "") -> Dataset:
    """Return a variant of `dataset`. Its `name` defaults to the dataset's with `settings` added.

    Settings that `dataset` already has are applied again together with the new ones, so the result
    is the same as that of loading its name.
    """
    if not settings and not name:
        return dataset
    parsed_name = ParsedName.parse(dataset.name)
    for key in parsed_name.settings.keys() & settings.keys() - {"views"}:
        raise InputError(f"{dataset.name} already sets '{key}', so a variant cannot set it.")
    clean, corruption = dataset.origin or (dataset, Corruption())
    if view_names := settings.get("views"):
        clean = _select_views(clean, split_view_names(view_names))
    corruption_settings = {key: value for key, value in settings.items() if key != "views"}
    arguments = parse_settings("dataset", Corruption, corruption_settings)
    name = name or str(parsed_name.merge_settings(settings))
    return _build_variant(clean, replace(corruption, **arguments), name)


def get_random_corruption(dataset: Dataset) -> Corruption | None:
    """Return the corruption that each run draws from its own seed, if `dataset` has one."""
    return dataset.origin[1] if dataset.origin and dataset.origin[1].depends_on_seed else None


def fix_mask(dataset: Dataset, seed: int) -> Dataset:
    """Return `dataset` as the run with `seed` receives it, under the same name."""
    if dataset.origin and (corruption := get_random_corruption(dataset)):
        return _build_variant(dataset.origin[0], replace(corruption, mask_seed=seed), dataset.name)
    return dataset


def _build_variant(clean: Dataset, corruption: Corruption, name: str) -> Dataset:
    notes = [*clean.notes, *corruption.describe_changes(clean.views)]
    variant = replace(clean, name=name, views=corruption.corrupt_views(clean.views), notes=notes)
    object.__setattr__(variant, "origin", (clean, corruption))
    return variant


def _select_views(dataset: Dataset, names: list[str]) -> Dataset:
    views = dataset.views.select_views(names)
    selected_rows = np.flatnonzero(views.present.any(axis=1))
    if not (n_dropped := views.n_samples - len(selected_rows)):
        return replace(dataset, views=views)
    note = f"Samples left out for having none of these views: {n_dropped}."
    return replace(dataset, views=views, notes=[*dataset.notes, note]).take(selected_rows)
