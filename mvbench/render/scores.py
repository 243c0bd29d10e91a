"""Formatting of scores, costs and flags. The sign ± always precedes a standard deviation."""

from collections.abc import Iterable, Sequence
from statistics import median

from mvbench.registry.fidelity import get_display_name
from mvbench.render.table import Entry
from mvbench.results.table import COSTS, FLAG_NOTES, LOGRANK_P, RunGroup
from mvbench.store.record import Flag

NA_TEXT = "–"
_MIN_P = 0.0001
_DATASET_FLAG: Flag = "paired-by-class"


def format_percent(score: float | None, decimals: int = 1) -> str:
    return NA_TEXT if score is None else f"{100 * score:z.{decimals}f}"


def format_gain(gain: float | None) -> str:
    return NA_TEXT if gain is None else f"{100 * gain:+z.1f}"


def format_mean_sd(mean: float | None, sd: float | None, decimals: int = 1) -> str:
    """Return a text such as "95.6 ± 0.7", or "95.6" if `sd` is None."""
    text = format_percent(mean, decimals)
    return text if sd is None else f"{text} ± {format_percent(sd, decimals)}"


def format_seconds(value: float | None) -> str:
    return NA_TEXT if value is None else f"{format_cost(value)} s"


def format_cost(value: float, quantity: str = "cpu_seconds") -> str:
    return f"{value:,.{_get_decimals(value, quantity)}f}"


def format_group(group: RunGroup, quantity: str) -> str:
    """Format `quantity` over seeds: the mean ± sd of a metric, or the mean of a cost."""
    mean = group.get_mean(quantity)
    if mean is not None and quantity in COSTS:
        return format_cost(mean, quantity)
    return format_mean_sd(mean, group.get_sd(quantity))


def compute_median_p(group: RunGroup) -> float | None:
    values = group.get_values(LOGRANK_P)
    return median(values) if len(values) == len(group.runs) else None


def format_median_p(group: RunGroup) -> str:
    p = compute_median_p(group)
    return NA_TEXT if p is None else format_logrank_p(p).removeprefix("= ")


def format_logrank_p(p: float) -> str:
    """Return a text such as "= 0.40", or "< 0.0001" if no permutation was as extreme."""
    return f"< {_MIN_P}" if p < _MIN_P else f"= {p:#.2g}"


def round_for_display(mean: float, quantity: str) -> float:
    """Round `mean` as `format_group` does, so that equal texts get the same emphasis."""
    return round(mean, _get_decimals(mean, quantity)) if quantity in COSTS else round(100 * mean, 1)


def build_error_entry(group: RunGroup) -> Entry:
    return Entry(group.error_summary, "quiet" if group.error_summary == "skipped" else "problem")


def format_group_or_error(group: RunGroup, metric: str) -> Entry | str:
    return build_error_entry(group) if group.error_summary else format_group(group, metric)


def label_method(group: RunGroup, name: str) -> str:
    """Return `name`, a method name or a variant label, with the flag symbols of `group`."""
    title = get_display_name(name) if name == group.method else name
    return f"{title} {format_flags([group])}".rstrip()


def format_flags(groups: Iterable[RunGroup]) -> str:
    """Return the symbols of the flags of `groups`, except the flag that describes the dataset."""
    flags = {flag for group in groups for flag in group.flags} - {_DATASET_FLAG}
    return "".join(symbol for flag, (symbol, _) in FLAG_NOTES.items() if flag in flags)


def label_dataset(groups: Iterable[RunGroup], name: str) -> str:
    """Return `name`, with a flag symbol if the views of `groups` were paired by class."""
    is_paired = any(_DATASET_FLAG in group.flags for group in groups)
    return name + f" {FLAG_NOTES[_DATASET_FLAG][0]}" * is_paired


def build_flag_notes(groups: Iterable[RunGroup], dataset_flags: bool = True) -> list[str]:
    """Return a note that explains each flag symbol of `groups`."""
    flags = {flag for group in groups for flag in group.flags}
    flags -= set() if dataset_flags else {_DATASET_FLAG}
    return [f"{symbol} {note}" for flag, (symbol, note) in FLAG_NOTES.items() if flag in flags]


def describe_spread(n_seeds: int) -> str:
    return f"mean ± sd over {n_seeds} seeds" if n_seeds > 1 else "from one seed"


def build_seeds_note(groups: Iterable[RunGroup]) -> str:
    """Return a note on the number of seeds, which may differ between `groups`."""
    counts = [len(group.runs) for group in groups] or [1]
    min_seeds, max_seeds = min(counts), max(counts)
    if min_seeds == max_seeds:
        return f"Scores × 100, {describe_spread(max_seeds)}."
    caveat = " A score without ± is from one seed." * (min_seeds == 1)
    return f"Scores × 100, mean ± sd over {min_seeds} to {max_seeds} seeds.{caveat}"


def build_single_seed_notes(groups: Iterable[RunGroup]) -> list[str]:
    """Return a note if any of `groups` has only one seed, for tables that omit the sd."""
    return ["Some scores are from one seed."] * any(len(group.runs) == 1 for group in groups)


def get_timing_bases(groups: Sequence[RunGroup]) -> list[str]:
    ok_runs = (run for group in groups for run in group.runs if run.status == "ok")
    return sorted({run.environment.timing_basis for run in ok_runs})


def _get_decimals(value: float, quantity: str) -> int:
    return 0 if value >= 100 or quantity == "peak_memory_mb" else 1 if value >= 10 else 2
