"""`mvbench.compare`, which runs methods on datasets."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from mvbench.api.comparison import Comparison
from mvbench.api.outputs import OutputWriter, find_input_files
from mvbench.api.presentation import Presentation, resolve_user_methods
from mvbench.api.run_options import document_run_options, select_run_options
from mvbench.data.dataset import Dataset
from mvbench.data.description import DatasetDescription
from mvbench.files import PathLike
from mvbench.protocol import plan
from mvbench.protocol.options import RunOptions
from mvbench.protocol.runner import Runner
from mvbench.protocol.session import Session
from mvbench.render.paper.names import MethodNames
from mvbench.render.progress import show_progress
from mvbench.store.names import has_rate


@document_run_options
def compare(
    methods: plan.MethodsLike,
    datasets: plan.DatasetsLike = "quick",
    *,
    missing: Sequence[float] = (),
    noise: Sequence[float] = (),
    unaligned: Sequence[float] = (),
    layout: str = "stacked",
    metrics: str | Sequence[str] = (),
    ours: str | Mapping[str, str] = "",
    tex: PathLike | None = None,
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
) -> Comparison:
    """Run every method on every dataset with every seed, reusing stored runs.

    Parameters
    ----------
    methods : str, class, estimator or a sequence of these
        Registered names, "module:Class", "file.py:Class" or "all", with optional settings, as in
        "melmoe:layers=4". A string may list several, separated by commas.
    datasets : str, path, Dataset or a sequence of these, default="quick"
        Dataset names, suite names or paths, with optional settings, as in
        "handwritten:views=fou+fac". A string may list several, separated by commas.
    missing : sequence of float, optional
        Fractions of samples with missing views. Each adds a variant of every dataset.
    noise : sequence of float, optional
        Fractions of a view's rows to replace with noise. Each adds a variant of every dataset.
    unaligned : sequence of float, optional
        Fractions of rows to misalign between views. Each adds a variant of every dataset.
    layout : {"stacked", "paper", "times", "datasets", "significance"}, default="stacked"
        Table layout. All but "stacked" are tables for a paper, with figures at column width.
    metrics : str or sequence of str, optional
        Metrics to show. By default ACC, NMI and ARI, or internal metrics for unlabelled data.
    ours : str or mapping of str to str, optional
        The methods that a paper's tables mark as the author's: a method, "METHOD=NAME", a
        mapping of methods to display names, or a display name for the last method that is not
        bundled with mvbench. By default, all methods that are not bundled.
    tex : str or path, optional
        File to which the tables are written as LaTeX. Citations go into a `.bib` file next to it.
    figures : str or path, optional
        Directory for figures, including plots of each method's first seed. Without it, only
        rate curves and cluster-count plots are drawn, into `figures` inside the store.
    figure_format : {"png", "svg", "pdf"}, optional
        By default "png", or "pdf" in a paper's layout.
    {seeds, clusters, out, force, jobs, threads, timeout, max_memory, device, scheduler}
    {save_embeddings, overwrite, debug, progress}

    Returns
    -------
    Comparison
        All runs. A failed fit raises no exception: its run has a `status` and an `error`.

    Raises
    ------
    InputError
        If an argument is invalid, a name is unknown, or an output file may not be replaced.

    Examples
    --------
    >>> results = mvbench.compare("cca", "digit-pairs", seeds=2)
    >>> results.to_frame()["seed"].tolist()
    [0, 1]
    """
    session = Session(RunOptions(**select_run_options(locals())))
    presentation = Presentation.from_arguments(layout, metrics)
    resolved = plan.plan_methods(methods)
    user_methods = resolve_user_methods(resolved, ours)
    rates = {"missing": missing, "noisy_rows": noise, "unaligned": unaligned}
    base_datasets = plan.plan_datasets(datasets)
    all_datasets = list(plan.expand_rates(base_datasets, rates))
    presentation.validate_metrics(all_datasets)
    OutputWriter(overwrite).validate_paths(tex)
    # In a paper's layout, t-SNE plots and convergence curves show only uncorrupted data.
    plotted = [d for d in all_datasets if not (presentation.is_paper_layout and has_rate(d.name))]
    experiments = [
        plan.make_experiment(method, dataset, figures is not None and dataset in plotted)
        for dataset in all_datasets
        for method in resolved
    ]
    with session:
        runs = Runner(session, experiments).execute_plan(show_progress)
        specs = {method.label: session.apply_declarations(method).spec for method in resolved}
    comparison = Comparison(runs, session.store, session.count_estimates)
    comparison.presentation, comparison.names = presentation, MethodNames(specs, user_methods)
    available = [dataset for dataset in base_datasets if isinstance(dataset, Dataset)]
    comparison.descriptions = list(map(DatasetDescription.from_dataset, available))
    comparison.warnings = [f"{d.name}: {warning}" for d in available for warning in d.cautions]
    comparison.inputs = find_input_files(session, resolved, runs)
    if tex:
        comparison.files = comparison.write_latex(tex, overwrite)
    rate_settings = [setting for setting, values in rates.items() if values]
    if figures is not None or rate_settings or session.count_estimates:
        from mvbench.api.figure_writer import make_figure_writer

        writer = make_figure_writer(comparison, figures, figure_format, overwrite)
        writer.draw_cluster_counts()
        writer.draw_rate_curves(rate_settings)
        writer.draw_runs(experiments)
    return comparison
