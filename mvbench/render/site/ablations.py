"""Matching of stored runs to a method's studies. A run does not record its study."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from mvbench.leaderboard.leaderboard import Leaderboard
from mvbench.registry.methods import find_method_spec
from mvbench.registry.specs import Study
from mvbench.render.ablation import build_ablation_table, build_mean_change_table
from mvbench.render.table import Table
from mvbench.results.paired import aggregate_changes
from mvbench.results.table import Results, RunGroup, merge_groups, select_metrics
from mvbench.settings import ParsedName, parse_literal
from mvbench.store.names import get_base_name, has_rate

_UNDECLARED_STUDY = Study(name="other settings", summary="")
_VIEWS_STUDY = Study(name="views", summary="The same method on some of the views")


@dataclass(frozen=True)
class StudyResults:
    """The run groups of `study`: `defaults` by dataset, and `variants` by dataset and label."""

    study: Study
    defaults: dict[str, RunGroup]
    variants: dict[str, dict[str, RunGroup]]

    @property
    def groups(self) -> list[RunGroup]:
        variants = (group for by_label in self.variants.values() for group in by_label.values())
        return [*self.defaults.values(), *variants]

    def build_mean_table(self) -> Table | None:
        """Return the mean changes, or None if no variant has scores on two or more datasets."""
        name, metric = self.study.name, select_metrics(merge_groups(self.groups))[0]
        comparisons = ((name, self.defaults[d], by_label) for d, by_label in self.variants.items())
        changes = aggregate_changes(comparisons, metric)
        return build_mean_change_table(name, changes, metric, show_study=False) if changes else None

    def build_tables(self) -> list[Table]:
        return [
            build_ablation_table(title=dataset, default=self.defaults[dataset], variants=by_label)
            for dataset, by_label in self.variants.items()
        ]


def group_by_base_name(leaderboard: Leaderboard) -> dict[str, list[RunGroup]]:
    """Return the run groups of `leaderboard` by method name without settings, sorted by name."""
    by_name = defaultdict(list)
    for group in leaderboard.results.groups.values():
        by_name[get_base_name(group.method)].append(group)
    return dict(sorted(by_name.items()))


def find_studies(
    leaderboard: Leaderboard, name: str, groups: Sequence[RunGroup]
) -> list[StudyResults]:
    """Return the studies among `groups` of the method `name`, those with most datasets first.

    A study includes only the datasets on which the default also ran.
    """
    results, spec = leaderboard.results, find_method_spec(name)
    studies = [*(spec.studies if spec else ()), _VIEWS_STUDY, _UNDECLARED_STUDY]
    variants_by_key: dict[tuple[int, str], dict[str, RunGroup]] = defaultdict(dict)
    for group in groups:
        is_version = leaderboard.stored_names[group.dataset] != group.dataset
        if is_version or has_rate(group.dataset) or group.runs[0].purpose == "tuned":
            continue
        if group.method != name:
            labels = {i: get_variant_label(study, group) for i, study in enumerate(studies)}
            labels = {i: label for i, label in labels.items() if label}
            for index, label in (labels or {len(studies) - 1: _format_settings(group)}).items():
                variants_by_key[index, group.dataset][label] = group
        elif full_dataset := _find_full_dataset(group.dataset, results):
            views = ParsedName.parse(group.dataset).settings["views"]
            variants_by_key[len(studies) - 2, full_dataset][views] = group
    matches = [StudyResults(study, {}, {}) for study in studies]
    for (index, dataset), variants in sorted(variants_by_key.items()):
        if default := results.groups.get((name, dataset)):
            matches[index].defaults[dataset] = default
            sorted_items = sorted(variants.items(), key=lambda item: _make_natural_key(item[0]))
            matches[index].variants[dataset] = dict(sorted_items)
    return sorted((m for m in matches if m.defaults), key=lambda match: -len(match.defaults))


def format_setting(value: Any) -> str:
    """Format the stored setting `value` in command-line syntax."""
    if isinstance(value, list | tuple) and value:
        return "+".join(map(format_setting, value))
    if value is None:
        return "none"
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _find_full_dataset(dataset: str, results: Results) -> str | None:
    """Return the dataset in `results` from which `dataset` selects a subset of views, or None."""

    def split_views(text: str) -> tuple[ParsedName, bool]:
        parsed = ParsedName.parse(text)
        settings = {key: value for key, value in parsed.settings.items() if key != "views"}
        # An integer `views` is a setting of a data generator, not a selection of views.
        return ParsedName(parsed.name, settings), not parsed.settings.get("views", "0").isdecimal()

    base, is_subset = split_views(dataset)
    matches = (name for name in results.datasets if split_views(name) == (base, False))
    return next(matches, None) if is_subset else None


def get_variant_label(study: Study, group: RunGroup) -> str:
    """Return the label that `study` gives to `group`, or "" if it is not one of its variants."""
    changed_keys, settings = ParsedName.parse(group.method).settings.keys(), group.runs[0].settings
    for label, overrides in study.variants.items():
        view = next((str(settings.get(k)) for k, v in overrides.items() if v == "{view}"), "")
        texts = {key: str(value).replace("{view}", view) for key, value in overrides.items()}
        if changed_keys <= overrides.keys() and all(
            settings.get(key) in (text, parse_literal(text)) for key, text in texts.items()
        ):
            return label.replace("{view}", view)
    if all(settings.get(key) in study.vary.get(key, ()) for key in changed_keys):
        return ", ".join(f"{key}={format_setting(settings.get(key))}" for key in study.vary)
    return ""


def _format_settings(group: RunGroup) -> str:
    settings = ParsedName.parse(group.method).settings
    return ", ".join(f"{key}={text}" for key, text in settings.items())


def _make_natural_key(label: str) -> list[str | float]:
    """Return a sort key for `label` that compares numbers by value, so that 2 precedes 10."""
    tokens = re.split(r"([0-9]+(?:\.[0-9]+)?)", label)
    return [float(token) if index % 2 else token for index, token in enumerate(tokens)]
