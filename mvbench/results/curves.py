"""Run groups indexed by the rate of missing, noisy or unaligned rows."""

from collections import defaultdict

from mvbench.results.table import Results, RunGroup
from mvbench.settings import ParsedName


def build_rate_curves(
    results: Results, setting: str
) -> dict[str, dict[str, dict[float, RunGroup]]]:
    """Return the groups of `results`, indexed as `curves[dataset][method][rate]`.

    The rate is the value of the dataset setting `setting`, or 0 if it is absent. Datasets without a
    non-zero rate are omitted.
    """
    curves: dict[str, dict[str, dict[float, RunGroup]]] = defaultdict(lambda: defaultdict(dict))
    for group in results.groups.values():
        parsed_name = ParsedName.parse(group.dataset)
        settings = dict(parsed_name.settings)
        rate = float(settings.pop(setting, 0))
        curves[str(ParsedName(parsed_name.name, settings))][group.method][rate] = group
    return {
        name: by_method for name, by_method in curves.items() if any(map(any, by_method.values()))
    }
