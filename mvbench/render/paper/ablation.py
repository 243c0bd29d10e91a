"""Ablation tables with one column group per dataset and a single row for the default."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from mvbench.protocol.studies import StudyPlan
from mvbench.registry.specs import Study
from mvbench.render.comparison import build_notes
from mvbench.render.paper.wide import build_wide_tables
from mvbench.render.scores import NA_TEXT, format_group_or_error, label_dataset
from mvbench.render.table import Row, Table
from mvbench.results.paired import get_variant_groups
from mvbench.results.table import METRIC_TITLES, Results, RunGroup
from mvbench.settings import parse_literal

type GroupsByDataset = Mapping[str, RunGroup]
"""The run groups of one table row, by dataset."""


def build_ablation_tables(
    results: Results, plans: Sequence[StudyPlan], name: str, metrics: Sequence[str]
) -> list[Table]:
    """Return the ablation tables of `plans`, in which the default is called `name`.

    A grid of on/off settings gets its own table, with one checkmark column per setting. All other
    studies go in one table.
    """
    defaults = {p.default.dataset.name: results.groups[p.default.key] for p in plans}
    rows: dict[str, dict[str, dict[str, RunGroup]]] = defaultdict(lambda: defaultdict(dict))
    for plan in plans:
        for label, group in get_variant_groups(plan, results).items():
            rows[plan.study.name][label][plan.default.dataset.name] = group
    layouts, variant_sections = [], []
    for study in {plan.study.name: plan.study for plan in plans}.values():
        variants = {k: row for k, row in rows[study.name].items() if not _is_default(row, defaults)}
        if _is_binary_grid(study):
            grid_rows = [(["", *_format_checkmarks(study, row)], row) for row in variants.values()]
            sections = [grid_rows, [([name, *_format_checkmarks(study, defaults)], defaults)]]
            layouts.append((f"Ablation of {name}: {study.name}", ["", *study.vary], sections))
        else:
            variant_sections.append([([_abbreviate_label(k)], row) for k, row in variants.items()])
    if variant_sections:
        sections = [*variant_sections, [([name], defaults)]]
        layouts.append((f"Ablation of {name}", ["Variant"], sections))
    tables, notes = [], build_notes(results, include_costs=False)
    for title, labels, sections in layouts:
        row_groups = [groups for section in sections for _, groups in section]
        columns = {
            label_dataset([default], dataset): {
                METRIC_TITLES[metric]: _build_column(row_groups, dataset, metric)
                for metric in metrics
            }
            for dataset, default in defaults.items()
        }
        row_labels = [[row_label for row_label, _ in section] for section in sections]
        title += f" ({METRIC_TITLES[metrics[0]]})" * (len(metrics) == 1)
        tables += build_wide_tables(title, labels, row_labels, columns, notes)
    return tables


def _is_default(groups: GroupsByDataset, defaults: GroupsByDataset) -> bool:
    return all(group.runs[0].key == defaults[name].runs[0].key for name, group in groups.items())


def _is_binary_grid(study: Study) -> bool:
    """Return whether `study` is a grid in which each setting has one off and one on value."""
    states = ([_is_enabled(value) for value in values] for values in study.vary.values())
    is_grid = bool(study.vary) and not study.variants
    return is_grid and all(sorted(state) == [False, True] for state in states)


def _is_enabled(value: Any) -> bool:
    return bool(parse_literal(str(value)))


def _format_checkmarks(study: Study, groups: GroupsByDataset) -> list[str]:
    settings = next((g.runs[0].settings for g in groups.values() if g.runs[0].settings), {})
    return ["✓" if _is_enabled(settings.get(key)) else "" for key in study.vary]


def _abbreviate_label(label: str) -> str:
    return re.sub("^(no|without) ", "w/o ", label)


def _build_column(rows: Sequence[GroupsByDataset], dataset: str, metric: str) -> Row:
    groups = (row.get(dataset) for row in rows)
    return [format_group_or_error(group, metric) if group else NA_TEXT for group in groups]
