"""Comparison of scores on rows sorted by class with scores on shuffled rows."""

from collections.abc import Mapping
from typing import Any

from mvbench.registry.fidelity import get_display_name
from mvbench.render.scores import format_gain, format_mean_sd
from mvbench.render.table import Entry, Row, Table
from mvbench.results.table import FLAG_NOTES, Results


def compute_order_gains(
    shuffled_results: Results,
    sorted_results: Results,
    published_acc: Mapping[tuple[str, str], float],
) -> list[dict[str, Any]]:
    """Return one dict per group of `sorted_results`, with its ACC in both row orders.

    "gain" is the mean difference paired by seed, and "margin" the half-width of its 95% interval.
    """
    # Imported here, because it loads much of SciPy.
    from mvbench.results.paired import compute_paired_difference

    gains = []
    for key, group in sorted_results.groups.items():
        control = shuffled_results.groups[key]
        gain, margin = compute_paired_difference(group, control, "acc")
        error = next((run.error for run in (*control.runs, *group.runs) if run.error), None)
        gains.append(
            {"method": group.method, "dataset": group.dataset, "published": published_acc.get(key)}
            | {"shuffled": control.get_mean("acc"), "shuffled_sd": control.get_sd("acc")}
            | {"sorted": group.get_mean("acc"), "sorted_sd": group.get_sd("acc")}
            | {"gain": gain, "margin": margin}
            | {"problem": control.error_summary or group.error_summary, "error": error}
        )
    return gains


def build_order_table(gains: list[dict[str, Any]]) -> Table:
    symbol, description = FLAG_NOTES["sorted-rows"]
    has_published = any(record["published"] is not None for record in gains)
    sections: dict[str, list[Row]] = {}
    for record in gains:
        rows = sections.setdefault(record["dataset"], [])
        gain = format_gain(record["gain"])
        if record["margin"] is not None:
            gain += f" ± {100 * record['margin']:.1f}"
        row: Row = ["" if rows else record["dataset"], get_display_name(record["method"])]
        row += [format_mean_sd(record["published"], None)] * has_published
        row += [format_mean_sd(record[key], record[f"{key}_sd"]) for key in ("shuffled", "sorted")]
        rows.append([*row, Entry(record["problem"], "problem") if record["problem"] else gain])
    header = ["Dataset", "Method", *["Published"] * has_published]
    errors = [f"{g['method']} on {g['dataset']}: {g['error']}" for g in gains if g["error"]]
    return Table(
        title="ACC × 100 on shuffled rows, and on rows sorted by class",
        header=[*header, "Shuffled", f"Sorted {symbol}", "Gain"],
        sections=list(sections.values()),
        n_labels=2,
        notes=[
            f"{symbol} {description}",
            "The gain is paired by seed, with its 95% interval. A method that is sensitive to its "
            "start can differ by chance.",
            *errors,
        ],
    )
