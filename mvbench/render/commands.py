"""Shell commands that reproduce a table."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence

from mvbench.leaderboard.entries import get_ranked_suites
from mvbench.leaderboard.leaderboard import Leaderboard
from mvbench.leaderboard.ranking_table import RankingTable
from mvbench.render.text import sanitise_line
from mvbench.results.table import RunGroup
from mvbench.settings import ParsedName
from mvbench.store.merging import get_requested_clusters
from mvbench.store.names import has_rate


def format_ranking_commands(leaderboard: Leaderboard, table: RankingTable) -> str:
    """Return the commands that fit the runs of `table` and build the site."""
    groups = [group for dataset in table.datasets for group in table.results.get_groups(dataset)]
    against = leaderboard.against
    options = ["--against", against] if against and against in table.methods else []
    report_command = _format_command("report", "mvbench-results", "--site", "site", *options)
    return f"{format_compare_commands(leaderboard, groups)}\n{report_command}"


def format_compare_commands(leaderboard: Leaderboard, groups: Sequence[RunGroup]) -> str:
    """Return one command for each set of methods with the same datasets and options."""
    datasets: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for group in groups:
        name = leaderboard.stored_names[group.dataset]
        if any(run.data_checksum for run in group.runs):
            method, command = _get_command(group)
            arguments = (*command, *_get_options(group, leaderboard.class_counts, name))
            datasets[method, arguments].append(_add_mask_seed(name, group))
    methods = defaultdict(list)
    for (method, options), names in sorted(datasets.items()):
        methods[_format_datasets(names), options].append(method)
    return "\n".join(
        _format_command(command, "--methods", ",".join(method_names), "--datasets", names, *options)
        for (names, (command, *options)), method_names in methods.items()
    )


def _add_mask_seed(name: str, group: RunGroup) -> str:
    """Return the dataset `name`, with `mask_seed=0` if all seeds of `group` used that mask."""
    parsed = ParsedName.parse(name)
    if has_rate(name) and not group.runs[0].mask_per_seed and "mask_seed" not in parsed.settings:
        return str(parsed.merge_settings({"mask_seed": 0}))
    return name


def _get_command(group: RunGroup) -> tuple[str, tuple[str, ...]]:
    """Return the method's command-line name, and the subcommand with its specific options."""
    if group.runs[0].purpose != "tuned":
        return group.method, ("compare",)
    trials = ParsedName.parse(group.method).settings.get("tuned", "")
    return get_untuned_name(group.method), ("tune", "--trials", trials)


def get_untuned_name(method: str) -> str:
    """Return the name `method` without its `tuned` setting."""
    parsed = ParsedName.parse(method)
    return str(ParsedName(parsed.name, {k: v for k, v in parsed.settings.items() if k != "tuned"}))


def _get_options(
    group: RunGroup, class_counts: Mapping[str, int | None], name: str
) -> tuple[str, ...]:
    run = group.runs[0]
    options = ["--seeds", str(group.runs[-1].seed + 1)]
    n_clusters, has_labels = get_requested_clusters(run), "silhouette" not in run.metrics
    # If the dataset is unavailable, assume the default of one cluster per class.
    n_classes = class_counts.get(name, n_clusters if has_labels else None)
    if n_clusters == "auto" or n_clusters != str(n_classes):
        options += ["--clusters", n_clusters]
    if run.environment.threads != 1:
        options += ["--threads", str(run.environment.threads)]
    if run.environment.device != "cpu":
        options += ["--device", run.environment.device]
    return tuple(options)


def _format_datasets(names: Sequence[str]) -> str:
    """Return the ranked suite that consists of `names`, or else `names` joined by commas."""
    suites = (suite for suite, members in get_ranked_suites().items() if {*members} == {*names})
    return next(suites, ",".join(names))


def _format_command(*args: str) -> str:
    return sanitise_line(shlex.join(["mvbench", *args]))
