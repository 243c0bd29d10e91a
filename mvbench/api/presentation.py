"""The display options of a result: its layout, its metrics and the names of the user's methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from mvbench.data.dataset import Dataset
from mvbench.errors import InputError, make_lookup_error
from mvbench.protocol.plan import UnavailableDataset
from mvbench.registry.discovery import is_bundled
from mvbench.registry.methods import ResolvedMethod
from mvbench.results.table import LOGRANK_P, METRIC_TITLES, METRICS_WITH_LABELS
from mvbench.settings import split_names

LAYOUTS = ("stacked", "paper", "times", "datasets", "significance")


@dataclass(frozen=True)
class Presentation:
    """A table layout and the metrics to show. If `metrics` is empty, three defaults are shown."""

    layout: str = "stacked"
    metrics: Sequence[str] = ()

    @classmethod
    def from_arguments(
        cls, layout: str, metrics: str | Sequence[str], valid_layouts: Sequence[str] = LAYOUTS
    ) -> Self:
        if layout not in valid_layouts:
            raise make_lookup_error("layout", layout, valid_layouts)
        names = list(dict.fromkeys(name.lower() for name in split_names(metrics)))
        # The log-rank p-value is always shown for survival data, whether requested or not.
        names = [name for name in names if name != LOGRANK_P]
        for name in set(names) - METRIC_TITLES.keys():
            raise make_lookup_error("metric", name, METRIC_TITLES)
        return cls(layout, names)

    def validate_metrics(self, datasets: Sequence[Dataset | UnavailableDataset]) -> None:
        """Raise `InputError` if one of `metrics` applies to none of `datasets`."""
        has_labels = {d.labels is not None for d in datasets if isinstance(d, Dataset)}
        for name in self.metrics:
            if (needs_labels := name in METRICS_WITH_LABELS) not in has_labels:
                expected = "with" if needs_labels else "without"
                raise InputError(f"metrics: {name} is only for data {expected} labels.")

    @property
    def is_paper_layout(self) -> bool:
        return self.layout != "stacked"


def resolve_user_methods(
    methods: Sequence[ResolvedMethod], ours: str | Mapping[str, str]
) -> dict[str, str]:
    """Return the display name of each of the user's methods by label, or "" for the default name.

    `ours` is a method, "METHOD=NAME", a mapping of methods to names, or a name for the last of
    `methods` that is not bundled with mvbench. If empty, it selects all non-bundled methods.
    """
    labels = [method.label for method in methods]
    external = [method.label for method in methods if not is_bundled(method.target.package)]
    if not ours:
        return dict.fromkeys(external, "")
    if isinstance(ours, str):
        method, _, name = ours.rpartition("=")
        if ours not in labels and not method and not external:
            raise InputError(f"--ours '{ours}' names no method. Use --ours {labels[-1]}={ours}.")
        ours = {ours: ""} if ours in labels else {method or external[-1]: name}
    for method in ours.keys() - set(labels):
        raise make_lookup_error("method in this comparison", method, labels)
    return dict(ours)
