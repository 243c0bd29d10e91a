"""Writers that select the figures of a comparison and name their files."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from mvbench.api.comparison import Comparison
from mvbench.api.outputs import OutputWriter
from mvbench.data.dataset import Dataset
from mvbench.data.matrix import Array
from mvbench.files import PathLike
from mvbench.protocol.plan import Experiment
from mvbench.protocol.studies import StudyPlan
from mvbench.registry.fidelity import get_display_name
from mvbench.render import plots
from mvbench.render.paper import figures as paper
from mvbench.render.study_plots import plot_study
from mvbench.results.curves import build_rate_curves
from mvbench.store.names import make_file_stem
from mvbench.store.record import Run

_N_SNAPSHOTS = 4


class FigureWriter:
    """Draws figures into `directory`, or else the store, and lists them in `results.figures`."""

    DEFAULT_FORMAT = "png"

    def __init__(
        self, results: Comparison, directory: PathLike | None, suffix: str | None, overwrite: bool
    ) -> None:
        self.results, self.suffix = results, suffix or self.DEFAULT_FORMAT
        self.directory = Path(directory or results.store.path / "figures")
        inputs = results.inputs if directory else ()
        self._outputs = OutputWriter(overwrite or not directory, inputs)
        self._is_persistent = bool(directory) or not results.store.is_temporary
        results.figures = self._outputs.written_paths

    def draw_figure(self, name_parts: Sequence[str], plot: Callable[..., None], *args: Any) -> None:
        """Call `plot(path, *args)`, where the file name of `path` joins `name_parts`."""
        name = f"{'_'.join(map(make_file_stem, name_parts))}.{self.suffix}"
        if self._is_persistent:
            with self._outputs.track_output(self.directory / name) as path:
                plot(path, *args)

    def draw_cluster_counts(self) -> None:
        for name, estimate in self.results.cluster_counts.items():
            self.draw_figure([name, "cluster-count"], plots.plot_cluster_count, name, estimate)

    def draw_rate_curves(self, settings: Iterable[str]) -> None:
        for setting in settings:
            if build_rate_curves(self.results, setting):
                metric = self.results.metrics[0]
                self.draw_figure([setting], plots.plot_rate_curves, self.results, setting, metric)

    def draw_studies(self, plans: Iterable[StudyPlan]) -> None:
        for plan in plans:
            if plan.variants:
                name_parts = [*plan.default.key, plan.study.name]
                self.draw_figure(name_parts, plot_study, self.results, plan, self.results.metrics)

    def draw_runs(self, plan: Iterable[Experiment]) -> None:
        """Plot the outputs of the first seed of each experiment in `plan` that has `snapshots`."""
        for run, dataset in self._iter_plotted_runs(plan):
            self._draw_run(run, dataset)

    def _iter_plotted_runs(self, plan: Iterable[Experiment]) -> Iterator[tuple[Run, Dataset]]:
        for experiment in plan:
            run, dataset = self.results.groups[experiment.key].runs[0], experiment.dataset
            if experiment.snapshots and run.status == "ok" and isinstance(dataset, Dataset):
                yield run, dataset

    def _draw_run(self, run: Run, dataset: Dataset) -> None:
        names, title = (run.method, run.dataset), f"{get_display_name(run.method)} on {run.dataset}"
        colours = _get_colour_labels(run, dataset)
        legend = "Cluster" if dataset.labels is None else "Class"
        if (embedding := self.results.embedding(run)) is not None:
            panels = {title: embedding}
            self.draw_figure([*names, "tsne"], plots.plot_embedding, panels, colours, 1, legend)
        if snapshots := self.results.store.load_arrays(run, "snapshots"):
            steps = sorted({int(key.partition("/")[0]) for key in snapshots})
            indices = np.unique(np.linspace(0, len(steps) - 1, _N_SNAPSHOTS).round().astype(int))
            kinds = list(dict.fromkeys(key.partition("/")[2] for key in snapshots))
            # The top row shows the clustered embedding, and the second the first other kind.
            plotted_kinds = sorted(kinds, key=lambda kind: kind != "embedding")[:2]
            panels = {
                f"{kind}, step {steps[i]}": snapshots[f"{steps[i]}/{kind}"]
                for kind in plotted_kinds
                for i in indices
                if f"{steps[i]}/{kind}" in snapshots
            }
            arguments = panels, colours, len(indices), legend
            self.draw_figure([*names, "tsne-training"], plots.plot_embedding, *arguments)
        if run.history:
            self.draw_figure([*names, "training"], plots.plot_training, run)
        if usage := run.details.get("expert_usage"):
            self.draw_figure([*names, "experts"], plots.plot_expert_usage, title, usage)


class PaperFigureWriter(FigureWriter):
    """Writes one file for each dataset and metric, for the author to position and caption."""

    DEFAULT_FORMAT = "pdf"

    def draw_rate_curves(self, settings: Iterable[str]) -> None:
        for setting, metric in product(settings, self.results.metrics):
            for dataset, curves in build_rate_curves(self.results, setting).items():
                arguments = curves, setting, metric, self.results.names
                self.draw_figure([dataset, setting, metric], paper.plot_curves, *arguments)

    def draw_studies(self, plans: Iterable[StudyPlan]) -> None:
        for plan, metric in product(plans, self.results.metrics):
            if {len(variant.point) for variant in plan.variants} in ({1}, {2}):
                name_parts = [plan.default.dataset.name, plan.study.name, metric]
                self.draw_figure(name_parts, paper.plot_sensitivity, self.results, plan, metric)

    def draw_runs(self, plan: Iterable[Experiment]) -> None:
        names = self.results.names
        by_dataset: dict[Dataset, dict[str, Run]] = defaultdict(dict)
        for run, dataset in self._iter_plotted_runs(plan):
            by_dataset[dataset][run.method] = run
            if run.history and (run.method in names.user_titles or not names.user_titles):
                name_parts = [dataset.name, "convergence", run.method.lower()]
                self.draw_figure(name_parts, paper.plot_convergence, run, self.results.metrics)
        for dataset, by_method in by_dataset.items():
            runs = [by_method[m] for group in names.group_methods(by_method) for m in group]
            embeddings = {names.get_title(run.method): self.results.embedding(run) for run in runs}
            panels = {title: points for title, points in embeddings.items() if points is not None}
            if panels:
                colours = _get_colour_labels(runs[-1], dataset)
                self.draw_figure([dataset.name, "maps"], paper.plot_tsne_panels, panels, colours)


def make_figure_writer(
    comparison: Comparison, directory: PathLike | None, suffix: str | None, overwrite: bool
) -> FigureWriter:
    writer_class = PaperFigureWriter if comparison.presentation.is_paper_layout else FigureWriter
    return writer_class(comparison, directory, suffix, overwrite)


def _get_colour_labels(run: Run, dataset: Dataset) -> Array:
    return run.predicted_labels() if dataset.label_names is None else dataset.label_names
