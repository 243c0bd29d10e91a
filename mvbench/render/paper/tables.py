"""A paper's tables of scores, times, datasets and significance tests."""

from collections.abc import Mapping, Sequence
from itertools import chain

from mvbench.data.description import DatasetDescription
from mvbench.render import scores
from mvbench.render.comparison import build_column, build_notes, select_costs
from mvbench.render.paper.names import MethodNames
from mvbench.render.paper.wide import build_wide_tables
from mvbench.render.table import Entry, Row, Table
from mvbench.results.ranking import format_p_value
from mvbench.results.significance import ScoreDifference, Significance
from mvbench.results.statistics import ALPHA, compute_min_datasets
from mvbench.results.table import METRIC_TITLES, Results

_T_TEST_NOTE = (
    "Δ is the mean difference × 100. p is from a two-sided t-test paired by seed, with "
    f"Holm's correction on each dataset; bold is below {ALPHA}. It needs two seeds, and "
    "measures only the noise between them."
)


def build_score_tables(results: Results, names: MethodNames, metrics: Sequence[str]) -> list[Table]:
    headings = {metric: METRIC_TITLES[metric] for metric in metrics}
    title = "Clustering results" + f": {headings[metrics[0]]}" * (len(metrics) == 1)
    notes = build_notes(results, include_costs=False)
    return _build_method_tables(title, results, names, headings, notes, with_citation=True)


def build_time_tables(results: Results, names: MethodNames) -> list[Table]:
    quantity = next(iter(select_costs(results)))
    title = f"{'CPU' if quantity == 'cpu_seconds' else 'Wall'} time of one fit, in seconds"
    bases = "; ".join(scores.get_timing_bases(list(results.groups.values())))
    notes = [f"The mean over seeds, with preparation and without imports. Timed on: {bases}."]
    return _build_method_tables(
        title, results, names, {quantity: title}, notes, with_citation=False
    )


def build_dataset_table(datasets: Sequence[DatasetDescription]) -> Table:
    rows = []
    for dataset in datasets:
        counts = (dataset.samples, dataset.classes, len(dataset.views))
        widths = " / ".join(f"{view.width:,}" for view in dataset.views)
        rows.append([dataset.name, *(f"{n:,}" if n else scores.NA_TEXT for n in counts), widths])
    header = ["Dataset", "Samples", "Classes", "Views", "Dimensions"]
    caveats = [f"{dataset.name}: {dataset.stand_in}" for dataset in datasets if dataset.stand_in]
    paired_names = ", ".join(dataset.name for dataset in datasets if dataset.paired_by_class)
    caveats += [f"The views were paired by class in: {paired_names}."] * bool(paired_names)
    return Table(title="Datasets", header=header, sections=[rows], notes=caveats)


def build_significance_tables(
    results: Results, names: MethodNames, significance: Significance
) -> list[Table]:
    """Return the tables of paired t-tests on each dataset, then that of rank tests over all."""
    reference, metric = names.get_title(significance.reference), METRIC_TITLES[significance.metric]
    by_dataset, mean_ranks = significance.by_dataset, significance.mean_ranks
    baselines = [m for m in results.methods if any(m in row for row in by_dataset.values())]
    title = f"Lead of {reference} in {metric} on each dataset"
    labels = [[names.get_title(method)] for method in baselines]
    columns = {name: _build_difference_columns(row, baselines) for name, row in by_dataset.items()}
    dataset_tables = build_wide_tables(title, ["Against"], [labels], columns, [_T_TEST_NOTE])

    ranked = sorted(mean_ranks, key=mean_ranks.__getitem__)
    differences = _build_difference_columns(significance.overall, ranked)
    rows: list[Row] = [
        [names.get_title(method), f"{mean_ranks[method]:.2f}", difference, p_value]
        for method, difference, p_value in zip(ranked, *differences.values(), strict=True)
    ]
    n_datasets, excluded = len(by_dataset), [m for m in results.methods if m not in ranked]
    overall_table = Table(
        title=f"Rank tests of {metric} over {n_datasets} dataset{'s' * (n_datasets != 1)}",
        header=["Method", "Mean rank", f"Lead of {reference}", "Wilcoxon p"],
        sections=[rows],
        notes=_build_rank_notes(significance, excluded, names),
    )
    return [*dataset_tables, overall_table]


def _build_method_tables(
    title: str,
    results: Results,
    names: MethodNames,
    headings: Mapping[str, str],
    notes: Sequence[str],
    with_citation: bool,
) -> list[Table]:
    sections = names.group_methods(results.methods)
    columns = {}
    for dataset in results.datasets:
        groups = [results.groups[method, dataset] for method in chain(*sections)]
        columns[scores.label_dataset(groups, dataset)] = {
            heading: [
                scores.build_error_entry(group) if group.error_summary else entry
                for group, entry in zip(groups, build_column(groups, quantity), strict=True)
            ]
            for quantity, heading in headings.items()
        }

    def build_label(method: str) -> Row:
        groups = (results.groups[method, dataset] for dataset in results.datasets)
        return [names.build_entry(method, groups, with_citation)]

    row_labels = [list(map(build_label, section)) for section in sections]
    return build_wide_tables(title, ["Method"], row_labels, columns, notes)


def _build_difference_columns(
    differences: Mapping[str, ScoreDifference], methods: Sequence[str]
) -> dict[str, list[Entry]]:
    columns: dict[str, list[Entry]] = {"Δ": [], "p": []}
    for test in map(differences.get, methods):
        gain, p = (test.difference, test.p_value) if test else (None, None)
        p_text = scores.NA_TEXT if p is None else format_p_value(p)
        columns["Δ"].append(Entry(scores.format_gain(gain)))
        columns["p"].append(Entry(p_text, "best" if p is not None and p < ALPHA else None))
    return columns


def _build_rank_notes(
    significance: Significance, excluded: Sequence[str], names: MethodNames
) -> list[str]:
    notes = ["Wilcoxon's signed-rank test is exact and two-sided, with Holm's correction."]
    n_baselines, n_datasets = len(significance.overall), len(significance.by_dataset)
    if n_baselines and n_datasets < (min_datasets := compute_min_datasets(n_baselines)):
        notes.append(f"With under {min_datasets} datasets, not even a clean sweep reaches {ALPHA}.")
    if significance.friedman_p is not None:
        p = format_p_value(significance.friedman_p)
        notes.append(f"Friedman's test, by permutation: p {p if '<' in p else '= ' + p}.")
    if excluded:
        titles = ", ".join(map(names.get_title, excluded))
        notes.append(f"Left out, as incomplete or never ranked: {titles}.")
    return notes
