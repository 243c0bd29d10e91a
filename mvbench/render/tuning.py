"""The tables and the plot of `mvbench tune`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from mvbench.protocol.search import Search
from mvbench.protocol.tuning import TuningOutcome
from mvbench.registry.fidelity import get_display_name
from mvbench.render import scores
from mvbench.render.ablation import format_difference
from mvbench.render.comparison import build_column, build_notes
from mvbench.render.figure import COLOURS, MARKERS, create_figure
from mvbench.render.table import Row, Table
from mvbench.results.statistics import compute_expected_best
from mvbench.results.table import FLAG_NOTES, METRIC_TITLES, Results, select_metrics

_LABEL_CHOSEN = FLAG_NOTES["label-chosen"][0]


def build_tuning_tables(
    results: Results, outcomes: Sequence[TuningOutcome], metric: str
) -> list[Table]:
    """Return a table of default and tuned scores, with one row per method and dataset.

    If the searches ran on other datasets, a table of the searches precedes it.
    """
    uses_labels = any(run.purpose == "tuned" for run in results.runs)
    searches = list(dict.fromkeys(outcome.search for outcome in outcomes))
    tables = [] if uses_labels else [_build_search_table(searches, metric)]
    if not any(metric in run.metrics for run in results.runs):
        metric = select_metrics(results)[0]
    sections = []
    for dataset in results.datasets:
        dataset_outcomes = [outcome for outcome in outcomes if outcome.dataset == dataset]
        groups = [results.groups[outcome.tuned, dataset] for outcome in dataset_outcomes]
        name, entries = scores.label_dataset(groups, dataset), build_column(groups, metric)
        rows: list[Row] = []
        for outcome, group, entry in zip(dataset_outcomes, groups, entries, strict=True):
            default, search = results.groups[outcome.default, dataset], outcome.search
            row: Row = ["" if rows else name, scores.label_method(default, outcome.default)]
            row += [_format_settings(search)] if uses_labels else []
            row += [
                scores.format_group_or_error(default, metric),
                scores.build_error_entry(group) if group.error_summary else entry,
                format_difference(group, default, metric) if search.best_trial.settings else "",
            ]
            rows.append(row)
        sections.append(rows)
    name, suffix = METRIC_TITLES[metric], f" {_LABEL_CHOSEN}" * uses_labels
    labels = ["Dataset", "Method", *[f"Chosen setting{suffix}"] * uses_labels]
    table = Table(
        title="Default and tuned settings",
        header=[*labels, f"Default {name}", f"Tuned {name}{suffix}", f"Δ {name}"],
        sections=sections,
        n_labels=len(labels),
        notes=[*build_notes(results, include_costs=False), *_build_search_notes(searches)],
    )
    return [*tables, table]


def plot_expected_best(path: Path, searches: Sequence[Mapping[str, Any]]) -> None:
    """Plot each method's expected best score by number of trials, averaged over its `searches`."""
    by_method = defaultdict(list)
    for search in searches:
        trial_scores = [trial["score"] or 0 for trial in search["trials"]]
        by_method[search["method"]].append(compute_expected_best(trial_scores))
    with create_figure(path) as figure:
        axes = figure.add_subplot()
        for method, colour, marker in zip(by_method, cycle(COLOURS), cycle(MARKERS)):
            n_trials, label = min(map(len, by_method[method])), get_display_name(method)
            mean = 100 * np.mean([curve[:n_trials] for curve in by_method[method]], axis=0)
            axes.plot(range(1, n_trials + 1), mean, color=colour, marker=marker, label=label)
        title = METRIC_TITLES[searches[0]["metric"]]
        axes.set(xlabel="Trials", ylabel=f"Expected best {title} × 100, chosen with labels")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.legend(loc="outside right center")


def _build_search_table(searches: Sequence[Search], metric: str) -> Table:
    rows = [
        [
            get_display_name(search.method.label),
            *(_format_settings(search), str(len(search.trials))),
            *(scores.format_percent(t.score) for t in (search.trials[0], search.best_trial)),
        ]
        for search in searches
    ]
    title = METRIC_TITLES[metric]
    score_titles = [f"Default {title}", f"Best {title} {_LABEL_CHOSEN}"]
    return Table(
        title=f"Chosen on {', '.join(searches[0].datasets)}",
        header=["Method", "Chosen setting", "Trials", *score_titles],
        sections=[rows],
        n_labels=2,
        notes=[f"{_LABEL_CHOSEN} The best of the trials by these labels, so it is optimistic."],
    )


def _format_settings(search: Search) -> str:
    settings = sorted(search.best_trial.settings.items())
    return ":".join(f"{key}={value}" for key, value in settings) or "the default"


def _build_search_notes(searches: Sequence[Search]) -> list[str]:
    max_trials, notes = max(len(search.trials) for search in searches), {}
    for search in searches:
        name, n_trials = get_display_name(search.method.label), len(search.trials)
        if not search.space:
            notes[name] = f"{name} declares no search space, so it keeps its default."
        elif n_failed := sum(trial.score is None for trial in search.trials):
            failures = f"{n_failed} of {n_trials} trials failed"
            notes[name] = f"{name}: {failures}. The store's logs say why."
        elif n_trials < max_trials:
            notes[name] = f"{name} has only {n_trials} settings, and all were tried."
    return [
        "These seeds took no part in the search. Δ is paired by seed, with its 95% interval.",
        f"Each method had {max_trials} trials, of which its default was the first.",
        *notes.values(),
    ]
