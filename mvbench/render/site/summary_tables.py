"""The unranked tables of the front page: gains from training and from tuning, and survival."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from mvbench.leaderboard.leaderboard import Leaderboard
from mvbench.registry.fidelity import get_display_name
from mvbench.render.commands import format_compare_commands, get_untuned_name
from mvbench.render.comparison import build_survival_tables
from mvbench.render.scores import NA_TEXT, build_single_seed_notes, format_gain, format_percent
from mvbench.render.site.ablations import find_studies, group_by_base_name
from mvbench.render.table import Table
from mvbench.results.table import FLAG_NOTES, LOGRANK_P, METRIC_TITLES, RunGroup, merge_groups
from mvbench.settings import ParsedName

_METRIC = "acc"
_INIT_STUDY, _DEFAULT_INIT, _LINEAR_INIT_ONLY = "starts", "its own start", "linear start alone"


def build_training_summary(leaderboard: Leaderboard) -> tuple[Table, str] | None:
    """Return a table of each method's mean scores in its `_INIT_STUDY`, and the commands for it.

    The means are over the datasets on which every variant has a score. The result is None if no
    method has such a dataset.
    """
    means: dict[str, dict[str, float]] = {}
    used_groups, dataset_counts = [], set()
    for name, groups in group_by_base_name(leaderboard).items():
        for match in find_studies(leaderboard, name, groups):
            labels = [_DEFAULT_INIT, *match.study.variants]
            rows = [{_DEFAULT_INIT: match.defaults[d], **v} for d, v in match.variants.items()]
            rows = [row for row in rows if all(_get_score(row.get(k)) is not None for k in labels)]
            if match.study.name == _INIT_STUDY and _LINEAR_INIT_ONLY in labels and rows:
                means[name] = {k: fmean(_get_score(row[k]) or 0 for row in rows) for k in labels}
                used_groups += [group for row in rows for group in row.values()]
                dataset_counts.add(len(rows))
    if not means:
        return None
    all_labels = dict.fromkeys(label for by_label in means.values() for label in by_label)
    trained_labels = [label for label in all_labels if label != _LINEAR_INIT_ONLY]

    def build_row(name: str) -> list[str]:
        init_score = means[name][_LINEAR_INIT_ONLY]
        texts = {
            label: f"{format_percent(score)} ({format_gain(score - init_score)})"
            for label, score in means[name].items()
        }
        trained_texts = (texts.get(label, NA_TEXT) for label in trained_labels)
        return [get_display_name(name), format_percent(init_score), *trained_texts]

    counts = " to ".join(map(str, sorted({min(dataset_counts), max(dataset_counts)})))
    table = Table(
        title="What training adds to the linear start",
        header=["Method", *map(str.capitalize, (_LINEAR_INIT_ONLY, *trained_labels))],
        sections=[list(map(build_row, means))],
        notes=[
            f"Mean {METRIC_TITLES[_METRIC]} × 100 over {counts} datasets, and in brackets the "
            "change from the linear start alone. Only “Its own start” is the published method.",
            *build_single_seed_notes(used_groups),
        ],
    )
    return table, format_compare_commands(leaderboard, used_groups)


def build_tuning_summary(leaderboard: Leaderboard) -> tuple[Table, str] | None:
    """Return a table of default and tuned scores, sorted by method, and the commands for it.

    Each dataset's labels selected its tuned setting. The result is None without tuned runs.
    """
    results, symbol = leaderboard.results, FLAG_NOTES["label-chosen"][0]
    pairs: dict[str, dict[str, tuple[RunGroup | None, RunGroup]]] = defaultdict(dict)
    for group in results.groups.values():
        if group.runs[0].purpose == "tuned":
            default = results.groups.get((get_untuned_name(group.method), group.dataset))
            pairs[group.method][group.dataset] = default, group
    if not pairs:
        return None
    datasets = sorted({dataset for by_dataset in pairs.values() for dataset in by_dataset})

    def build_row(method: str) -> list[str]:
        scores = [list(map(_get_score, pairs[method].get(name, (None, None)))) for name in datasets]
        default, tuned = map(_compute_mean, zip(*scores, strict=True))
        return [
            get_display_name(get_untuned_name(method)),
            *map(format_percent, (default, tuned)),
            format_gain(None if default is None or tuned is None else tuned - default),
            ParsedName.parse(method).settings.get("tuned", NA_TEXT),
            *(" → ".join(map(format_percent, pair)) for pair in scores),
        ]

    tuned_groups = [group for by_dataset in pairs.values() for _, group in by_dataset.values()]
    table = Table(
        title="Default and tuned settings",
        header=["Method", "Default", f"Tuned {symbol}", "Gain", "Trials", *datasets],
        sections=[list(map(build_row, sorted(pairs)))],
        notes=[
            f"Mean {METRIC_TITLES[_METRIC]} × 100, and on each dataset default → tuned.",
            *build_single_seed_notes(tuned_groups),
            f"{symbol} Each dataset's labels chose the setting, so these rows are never ranked. It "
            "was then scored on fresh seeds.",
        ],
    )
    return table, format_compare_commands(leaderboard, tuned_groups)


def build_survival_summary(leaderboard: Leaderboard) -> tuple[Table, str] | None:
    """Return a table of log-rank p-values by method and cohort, and its commands, or None."""
    groups = [g for _, g in sorted(leaderboard.results.groups.items()) if g.get_values(LOGRANK_P)]
    tables = build_survival_tables(merge_groups(groups), get_display_name)
    return (tables[0], format_compare_commands(leaderboard, groups)) if tables else None


def _get_score(group: RunGroup | None) -> float | None:
    return group.get_mean(_METRIC) if group else None


def _compute_mean(scores: Sequence[float | None]) -> float | None:
    valid_scores = [score for score in scores if score is not None]
    return fmean(valid_scores) if len(valid_scores) == len(scores) else None
