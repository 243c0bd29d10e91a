"""`Ablation`, the result of `mvbench.ablate`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mvbench.api.comparison import Comparison
from mvbench.protocol.studies import StudyPlan
from mvbench.registry.fidelity import get_display_name
from mvbench.render.ablation import build_ablation_table, build_mean_change_table
from mvbench.render.comparison import build_notes
from mvbench.render.paper.ablation import build_ablation_tables
from mvbench.render.table import Table
from mvbench.results import paired
from mvbench.store.directory import Store
from mvbench.store.record import Run


class Ablation(Comparison):
    """A `Comparison` of a method's variants with its default settings.

    Attributes
    ----------
    plans : sequence of StudyPlan
        The default and the variants of each study on each dataset.
    """

    LAYOUTS = ("stacked", "paper")

    def __init__(
        self,
        runs: Iterable[Run],
        store: Store,
        cluster_counts: Mapping[str, Any],
        plans: Sequence[StudyPlan],
    ) -> None:
        super().__init__(runs, store, cluster_counts)
        self.plans = plans
        self._method_name = get_display_name(plans[0].default.method.label) if plans else ""

    def differences(self) -> list[dict[str, Any]]:
        """Return each variant's mean difference from the default in the first metric.

        Returns
        -------
        list of dict
            One for each variant and dataset, with `study`, `variant`, `method`, `dataset`,
            `metric`, `difference` and its 95% confidence `interval`. Either of the last two is
            None if it cannot be computed.
        """
        metric, rows = self.metrics[0], []
        for plan in self.plans:
            default = self.groups[plan.default.key]
            for label, group in paired.get_variant_groups(plan, self).items():
                mean, margin = paired.compute_paired_difference(group, default, metric)
                bounds = None if mean is None or margin is None else [mean - margin, mean + margin]
                rows.append(
                    {"study": plan.study.name, "variant": label}
                    | {"method": group.method, "dataset": group.dataset, "metric": metric}
                    | {"difference": mean, "interval": bounds}
                )
        return rows

    def mean_changes(self) -> list[dict[str, Any]]:
        """Return each variant's difference in the first metric, averaged over the datasets.

        Returns
        -------
        list of dict
            Each has `study`, `variant`, `metric`, `difference` and `datasets`.
        """
        metric = self.metrics[0]
        return [
            {"study": change.study, "variant": change.variant, "metric": metric}
            | {"difference": change.mean, "datasets": list(change.gains)}
            for change in paired.compute_mean_changes(self.plans, self, metric)
        ]

    def _build_summary_tables(self) -> list[Table]:
        """Return the table of mean changes, or no table if there is only one dataset."""
        metric = self.metrics[0]
        if changes := paired.compute_mean_changes(self.plans, self, metric):
            return [build_mean_change_table(self._method_name, changes, metric)]
        return []

    def build_tables(self) -> list[Table]:
        if self.presentation.is_paper_layout:
            name = self.names.get_title(self.plans[0].default.method.label)
            return build_ablation_tables(self, self.plans, name, self.metrics)
        return self._build_summary_tables() + [
            build_ablation_table(
                title=f"{self._method_name} on {plan.default.dataset.name}: {plan.study.name}",
                default=self.groups[plan.default.key],
                variants=paired.get_variant_groups(plan, self),
                notes=build_notes(self) if plan is self.plans[-1] else None,
                metrics=self.metrics,
            )
            for plan in self.plans
        ]

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of `Comparison.to_dict`, with `mean_changes` and `variants`."""
        return super().to_dict() | {
            "mean_changes": self.mean_changes(),
            "variants": self.differences(),
        }
