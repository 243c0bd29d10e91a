"""The dataset index, and one page per dataset that also covers its variants."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from mvbench.data.description import DatasetDescription
from mvbench.errors import InputError
from mvbench.leaderboard.ranking_table import RankingTable
from mvbench.registry.datasets import describe_dataset
from mvbench.registry.discovery import get_registry
from mvbench.registry.fidelity import get_display_name
from mvbench.render import leaderboard as tables
from mvbench.render.citations import format_dataset_entry
from mvbench.render.commands import format_compare_commands
from mvbench.render.comparison import build_comparison_table
from mvbench.render.plots import plot_embedding
from mvbench.render.site.confusion import build_confusion_chart, build_top_errors_table
from mvbench.render.site.curves import build_curve_panels
from mvbench.render.site.preview import DatasetPreview
from mvbench.render.site.site import Site
from mvbench.results.table import FLAG_NOTES, RunGroup, merge_groups
from mvbench.store.names import make_file_stem


def write_dataset_pages(site: Site) -> dict[str, str]:
    """Write the pages, and return the credit of each dataset by name."""
    by_name = defaultdict(list)
    for group in site.leaderboard.results.groups.values():
        by_name[site.get_page_name(group.dataset)].append(group)
    pages = [_write_page(site, name, by_name[name]) for name in sorted(by_name)]
    site.render_file("datasets.html", datasets=pages)
    return {page["name"]: page["description"].credit for page in pages if page["description"]}


def _write_page(site: Site, name: str, groups: Sequence[RunGroup]) -> dict[str, Any]:
    leaderboard, spec = site.leaderboard, get_registry().datasets.get(name)
    columns = [(table, d) for table in leaderboard.ranking_tables for d in table.datasets]
    columns = [(table, d) for table, d in columns if site.get_page_name(d) == name]
    ranked_datasets = {dataset for _, dataset in columns}
    other_groups = [group for group in groups if group.dataset not in ranked_datasets]
    description = _get_description(site, name)
    credit = description and description.credit
    load_commands = f"mvbench info {shlex.quote(name)}", f"mvbench.load_dataset({name!r})"
    page = {
        "name": name,
        "summary": spec.summary if spec else "",
        "description": description,
        "suite_names": list(dict.fromkeys(table.name for table, _ in columns)),
    }
    site.render_file(
        site.get_dataset_url(name),
        "dataset.html",
        sections=[_build_section(site, table, dataset) for table, dataset in columns],
        curves=build_curve_panels(leaderboard, groups),
        caveats=_list_caveats(name, description),
        sources=list(filter(_is_http_url, spec.sources)) if spec else [],
        load_commands=spec and load_commands,
        bibtex=credit and format_dataset_entry(name, credit),
        other_runs=other_groups and build_comparison_table(merge_groups(other_groups)),
        other_runs_command=format_compare_commands(leaderboard, other_groups),
        **page,
    )
    return page


def _is_http_url(url: str) -> bool:
    return url.startswith(("https://", "http://"))


def _list_caveats(name: str, description: DatasetDescription | None) -> list[str]:
    """Return warnings about the scores on the dataset `name`."""
    notes = []
    if not description or description.unavailable:
        notes.append("It was not available where the site was built, so its scores are unchecked.")
    # A ranked suite's caveat is shown with its ranking table instead.
    suites = get_registry().suites.values()
    notes += [suite.caveat for suite in suites if not suite.ranked and name in suite.datasets]
    if description:
        notes += [FLAG_NOTES["paired-by-class"][1]] * description.paired_by_class
        notes.append(description.stand_in and f"A stand-in: {description.stand_in}")
        notes += description.notes
    return [note for note in notes if note]


def _get_description(site: Site, name: str) -> DatasetDescription | None:
    if name in site.previews:
        return site.previews[name].description
    if name in get_registry().datasets:
        with suppress(InputError):
            return describe_dataset(name)
    variants = (key for key in site.previews if site.get_page_name(key) == name)
    return next((site.previews[key].description for key in variants), None)


def _build_section(site: Site, table: RankingTable, dataset: str) -> dict[str, Any]:
    metric, groups = table.metrics[0], table.results.get_groups(dataset)
    candidates = table.get_comparable_groups(dataset, metric)
    methods = dict.fromkeys(group.method for group in (*candidates, *groups))
    scores = [value for group in groups for value in group.get_values(metric)]
    low, high = min(scores, default=0), max(scores, default=0)
    rows = []
    for method in methods:
        runs = table.results.groups[method, dataset].runs
        seed_scores = [run.metrics.get(metric) for run in runs]
        positions = [100 * (s - low) / (high - low or 1) for s in seed_scores if s is not None]
        texts = tables.format_group_fields(site.leaderboard, table, method, dataset)
        rows.append(texts | {"seed_scores": seed_scores, "positions": positions})
    preview = site.previews.get(site.leaderboard.stored_names[dataset])
    return {
        "table": table,
        "dataset": dataset,
        "clusters": next((group.runs[0].clusters for group in candidates), None),
        "rows": rows,
        "notes": tables.build_group_notes(groups),
        "command": format_compare_commands(site.leaderboard, groups),
        "tsne": preview and _schedule_tsne_plot(site, dataset, preview, candidates),
        "confusion": preview and _write_confusion_chart(site, dataset, preview, candidates),
    }


def _schedule_tsne_plot(
    site: Site, dataset: str, preview: DatasetPreview, candidates: Sequence[RunGroup]
) -> tuple[str, str] | None:
    """Add a t-SNE plot to `site.plot_tasks`, and return its relative path and its caption.

    The plot shows a method's first seed, not its best one.
    """
    if preview.labels is None and not candidates:
        return None
    colours, legend_title, colour_source = preview.labels, "Class", "class"
    if colours is None:
        colours, legend_title = candidates[0].runs[0].predicted_labels(), "Cluster"
        colour_source = f"the clusters of {get_display_name(candidates[0].method)}"
    points, origin = preview.projection, "the prepared, joined views, since no embedding was saved"
    for run in (group.runs[0] for group in candidates):
        embedding = site.load_embedding(run)
        if embedding is None or len(embedding) != len(colours) or not np.isfinite(embedding).all():
            continue
        points = embedding[preview.rows].reshape(len(preview.rows), -1)
        method = get_display_name(run.method)
        origin = f"the embedding of {method} (seed {run.seed}), the best that was saved"
        break
    path = f"pictures/{make_file_stem(dataset)}.png"
    arguments = site.directory / path, {"": points}, colours[preview.rows]
    site.plot_tasks.append(partial(plot_embedding, *arguments, legend_title=legend_title))
    return path, f"t-SNE of {origin}. {len(points)} samples, coloured by {colour_source}."


def _write_confusion_chart(
    site: Site, dataset: str, preview: DatasetPreview, candidates: Sequence[RunGroup]
) -> dict[str, Any] | None:
    if preview.labels is None or not candidates:
        return None
    run, path = candidates[0].runs[0], f"pictures/{make_file_stem(dataset)}.svg"
    chart = build_confusion_chart(preview.labels, run.predicted_labels())
    site.render_file(path, "confusion.svg", **chart)
    method = get_display_name(run.method)
    caption = f"Confusion matrix of {method} (seed {run.seed}), the best here by mean ACC."
    errors = build_top_errors_table(preview.labels, run.predicted_labels())
    return {"path": path, "width": round(chart["width"]), "caption": caption, "top_errors": errors}
