"""`mvbench.ablate`, which runs a method's ablation and sensitivity studies."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from mvbench.api.ablation import Ablation
from mvbench.api.figure_writer import make_figure_writer
from mvbench.api.outputs import OutputWriter, find_input_files
from mvbench.api.presentation import Presentation, resolve_user_methods
from mvbench.api.run_options import document_run_options, select_run_options
from mvbench.files import PathLike
from mvbench.protocol.options import RunOptions
from mvbench.protocol.plan import DatasetsLike, plan_datasets
from mvbench.protocol.runner import Runner
from mvbench.protocol.session import Session
from mvbench.protocol.studies import list_experiments, plan_studies, select_studies
from mvbench.registry.methods import MethodLike, find_method
from mvbench.render.paper.names import MethodNames
from mvbench.render.progress import show_progress
from mvbench.settings import split_names


@document_run_options
def ablate(
    method: MethodLike,
    datasets: DatasetsLike = "quick",
    *,
    study: str | Sequence[str] = (),
    vary: Mapping[str, Sequence[Any]] | None = None,
    layout: str = "stacked",
    metrics: str | Sequence[str] = (),
    ours: str = "",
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
) -> Ablation:
    """Run variants of a method, and compare each with the method's default settings.

    If neither `study` nor `vary` is given, every study that the method declares is run.

    Parameters
    ----------
    method : str, class or estimator
        The method, in any form that `compare` accepts.
    datasets : str, path, Dataset or a sequence of these, default="quick"
        The datasets, in any form that `compare` accepts.
    study : str or sequence of str, optional
        Names of studies that the method declares. `info` lists them.
    vary : mapping of str to sequence, optional
        Values to try for each setting. Every combination is run.
    layout : {"stacked", "paper"}, default="stacked"
        Table layout. "paper" also draws the figures at column width.
    metrics : str or sequence of str, optional
        Metrics to show. Differences are computed on the first. By default, ACC, NMI and ARI.
    ours : str, optional
        The method's display name in the paper layout.
    tex : str or path, optional
        File to which the tables are written as LaTeX.
    figures : str or path, optional
        Directory for the figures. By default, `figures` inside the store.
    figure_format : {"png", "svg", "pdf"}, optional
        By default "png", or "pdf" in the paper layout.
    {seeds, clusters, out, force, jobs, threads, timeout, max_memory, device, scheduler}
    {save_embeddings, overwrite, debug, progress}

    Returns
    -------
    Ablation
        The runs. Its `differences()` compares each variant with the default.

    Raises
    ------
    InputError
        If an argument is invalid, a name is unknown, or an output file may not be replaced.

    Examples
    --------
    >>> ablation = mvbench.ablate("cca", "digit-pairs", vary={"ridge": [100]}, seeds=2)
    >>> ablation.differences()[0]["variant"]
    'ridge=100'
    """
    session = Session(RunOptions(**select_run_options(locals())))
    resolved = find_method(method)
    presentation = Presentation.from_arguments(layout, metrics, Ablation.LAYOUTS)
    OutputWriter(overwrite).validate_paths(tex)
    with session:
        resolved = session.apply_declarations(resolved)
        studies = select_studies(resolved, split_names(study), vary or {})
        presentation.validate_metrics(loaded_datasets := plan_datasets(datasets))
        plans = plan_studies(resolved, loaded_datasets, studies)
        runs = Runner(session, list_experiments(plans)).execute_plan(show_progress)
    ablation = Ablation(runs, session.store, session.count_estimates, plans)
    ablation.presentation = presentation
    titles = ours if "=" in ours or not ours else {resolved.label: ours}
    user_methods = resolve_user_methods([resolved], titles)
    ablation.names = MethodNames({resolved.label: resolved.spec}, user_methods)
    ablation.inputs = find_input_files(session, [resolved], runs)
    if tex:
        ablation.files = ablation.write_latex(tex, overwrite)
    writer = make_figure_writer(ablation, figures, figure_format, overwrite)
    writer.draw_cluster_counts()
    writer.draw_studies(plans)
    return ablation
