"""`mvbench.tune`, which searches the settings of methods, and its result class."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from mvbench.api.comparison import Comparison
from mvbench.api.figure_writer import FigureWriter
from mvbench.api.run_options import document_run_options, select_run_options
from mvbench.data.dataset import Dataset
from mvbench.errors import InputError, make_lookup_error
from mvbench.files import PathLike
from mvbench.protocol import plan
from mvbench.protocol.options import RunOptions
from mvbench.protocol.session import Session
from mvbench.protocol.tuning import Tuner, TuningOutcome
from mvbench.render.progress import show_progress
from mvbench.render.table import Table
from mvbench.render.tuning import build_tuning_tables, plot_expected_best
from mvbench.results.table import METRICS_WITH_LABELS
from mvbench.settings import Count, validate_setting
from mvbench.store.record import Run

MAX_TRIALS = 1000


class Tuning(Comparison):
    """A `Comparison` of each method's default settings with its tuned settings.

    Attributes
    ----------
    outcomes : sequence of TuningOutcome
        The outcome of each search on each dataset that it is reported on.
    metric : str
        The metric that the searches maximised.
    """

    def __init__(
        self, runs: Iterable[Run], session: Session, outcomes: Sequence[TuningOutcome], metric: str
    ) -> None:
        super().__init__(runs, session.store, session.count_estimates)
        self.outcomes, self.metric = outcomes, metric

    def searches(self) -> list[dict[str, Any]]:
        """Return one dict for each search.

        Returns
        -------
        list of dict
            Each has `method`, `datasets`, `metric`, the `chosen` settings and all `trials`.
        """
        return [
            {
                "method": search.method.label,
                "datasets": list(search.datasets),
                "metric": self.metric,
                "chosen": dict(search.best_trial.settings),
                "trials": [{"settings": dict(t.settings), "score": t.score} for t in search.trials],
            }
            for search in dict.fromkeys(outcome.search for outcome in self.outcomes)
        ]

    def build_tables(self) -> list[Table]:
        return build_tuning_tables(self, self.outcomes, self.metric)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of `Comparison.to_dict`, with `searches`."""
        return super().to_dict() | {"searches": self.searches()}


@document_run_options
def tune(
    methods: plan.MethodsLike,
    datasets: plan.DatasetsLike = "quick",
    *,
    trials: int = 12,
    report_on: plan.DatasetsLike = (),
    trial_seeds: int = 1,
    metric: str = "acc",
    figures: PathLike | None = None,
    figure_format: str | None = None,
    seeds: int | Sequence[int] = 5,
    clusters: int | Literal["auto"] | None = None,
    out: PathLike = "mvbench-results",
    force: bool = False,
    jobs: int | None = None,
    threads: int = 1,
    timeout: float | None = None,
    max_memory: float | str | None = None,
    device: str = "cpu",
    scheduler: Any = None,
    save_embeddings: bool = False,
    overwrite: bool = False,
    debug: bool = False,
    progress: bool = True,
) -> Tuning:
    """Search the settings of each method, with the same number of trials for all.

    Parameters
    ----------
    methods : str, class, estimator or a sequence of these
        The methods, in any form that `compare` accepts.
    datasets : str, path, Dataset or a sequence of these, default="quick"
        The labelled datasets on which trials are scored.
    trials : int, default=12
        Number of trials for each method, at most 1,000. The first uses its default settings.
    report_on : str, path, Dataset or a sequence of these, optional
        Held-out datasets on which to evaluate the one setting that is selected on `datasets`.
        Without them, each dataset gets its own setting, which is flagged as chosen with labels.
    trial_seeds : int, default=1
        Number of seeds for each trial. They are disjoint from `seeds`.
    metric : str, default="acc"
        The metric to maximise: "acc", "nmi", "ari", "nmi_arithmetic", "purity" or "f1".
    figures : str or path, optional
        Directory for the plot of expected best scores. By default, `figures` inside the store.
    figure_format : {"png", "svg", "pdf"}, optional
        By default, "png".
    {seeds, clusters, out, force, jobs, threads, timeout, max_memory, device, scheduler}
    {save_embeddings, overwrite, debug, progress}

    Returns
    -------
    Tuning
        The runs with default and with tuned settings. Its `searches()` lists the trials.

    Raises
    ------
    InputError
        If an argument is invalid, or one of `datasets` is unavailable or unlabelled.

    Examples
    --------
    >>> tuning = mvbench.tune("cca", "handwritten-2v", trials=2, report_on="digit-pairs", seeds=2)
    >>> len(tuning.searches()[0]["trials"])
    2
    """
    session = Session(RunOptions(**select_run_options(locals())))
    if metric not in METRICS_WITH_LABELS:
        raise make_lookup_error("metric", metric, METRICS_WITH_LABELS)
    for name, count in (("trials", trials), ("trial_seeds", trial_seeds)):
        if validate_setting("tune", name, count, Count) > MAX_TRIALS:
            raise InputError(f"tune: '{name}' must be at most {MAX_TRIALS:,}, got {count}.")
    resolved = plan.plan_methods(methods)
    search_data = list(map(_validate_search_dataset, plan.plan_datasets(datasets)))
    report_data = plan.plan_datasets(report_on) if report_on else []
    tuner = Tuner(session, show_progress, trials, trial_seeds, metric)
    with session:
        if report_data:
            outcomes, runs = tuner.tune_held_out(resolved, search_data, report_data)
        else:
            outcomes, runs = tuner.tune_per_dataset(resolved, search_data)
    tuning = Tuning(runs, session, outcomes, metric)
    writer = FigureWriter(tuning, figures, figure_format, overwrite)
    writer.draw_figure(["expected-best"], plot_expected_best, tuning.searches())
    return tuning


def _validate_search_dataset(dataset: Dataset | plan.UnavailableDataset) -> Dataset:
    """Return `dataset`, or raise `InputError`: skipping it could change the selected setting."""
    if isinstance(dataset, plan.UnavailableDataset):
        raise InputError(f"{dataset.name} is needed for the search. {dataset.reason}")
    if dataset.labels is None:
        raise InputError(f"{dataset.name} has no labels, which are required to score the trials.")
    return dataset
