"""Tables of an ablation study: mean changes over datasets, and scores on each dataset."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from mvbench.render import scores
from mvbench.render.comparison import select_costs
from mvbench.render.table import Row, Table
from mvbench.results.paired import MeanChange, compute_paired_difference
from mvbench.results.statistics import compute_margin
from mvbench.results.table import METRIC_TITLES, RunGroup, merge_groups, select_metrics

_DIFFERENCE_NOTE = "Δ is the mean difference from the default, seed by seed, with its 95% interval."
_MEAN_NOTE = "Each dataset on which both have scores counts once. The 95% interval is over them."


def build_mean_change_table(
    method: str, changes: Sequence[MeanChange], metric: str, show_study: bool = True
) -> Table:
    def build_row(change: MeanChange, is_first: bool) -> Row:
        gains = list(change.gains.values())
        wins, losses = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
        win_tie_loss = f"{wins} / {len(gains) - wins - losses} / {losses}"
        mean = _format_interval(change.mean, compute_margin(gains))
        return [*[change.study * is_first] * show_study, change.variant, mean, win_tie_loss]

    labels = ["Study", "Variant"] if show_study else ["Variant"]
    return Table(
        title=f"{method}: mean change over datasets",
        header=[*labels, f"Mean Δ {METRIC_TITLES[metric]}", "Better / same / worse"],
        sections=[
            [build_row(change, index == 0) for index, change in enumerate(study_changes)]
            for _, study_changes in groupby(changes, key=lambda change: change.study)
        ],
        n_labels=len(labels),
        notes=[_MEAN_NOTE],
    )


def build_ablation_table(
    *,
    title: str,
    default: RunGroup,
    variants: Mapping[str, RunGroup],
    notes: Sequence[str] | None = None,
    metrics: Sequence[str] = (),
) -> Table:
    """Return the scores of `default` and of each of `variants` on one dataset.

    No variant is emphasised as the best, because that would select a setting by the labels.
    """
    results = merge_groups([default, *variants.values()])
    metrics = metrics or select_metrics(results)
    time_field, time_title = next(iter(select_costs(results).items()))

    def build_row(label: str, group: RunGroup, difference: str) -> Row:
        if group.error_summary:
            return [label, scores.build_error_entry(group), *[""] * (len(metrics) + 1)]
        *texts, time = (scores.format_group(group, quantity) for quantity in (*metrics, time_field))
        return [scores.label_method(group, label), *texts, difference, time]

    rows = [build_row("default", default, "")]
    for label, group in variants.items():
        rows.append(build_row(label, group, format_difference(group, default, metrics[0])))
    titles = [METRIC_TITLES[metric] for metric in metrics]
    header = ["Variant", *titles, f"Δ {titles[0]}", time_title]
    all_notes = [] if notes is None else [_DIFFERENCE_NOTE, *notes]
    return Table(title=title, header=header, sections=[rows], notes=all_notes)


def format_difference(group: RunGroup, default: RunGroup, metric: str) -> str:
    gain, margin = compute_paired_difference(group, default, metric)
    if gain is None:
        return scores.NA_TEXT
    if group.runs[0].key and group.runs[0].key == default.runs[0].key:
        return "the default"
    return _format_interval(gain, margin)


def _format_interval(gain: float, margin: float | None) -> str:
    if margin is None:
        return scores.format_gain(gain)
    mean, low, high = map(scores.format_gain, (gain, gain - margin, gain + margin))
    return f"{mean} [{low}, {high}]"
