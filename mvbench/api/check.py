"""`mvbench.check`, which runs the contract checks on a method."""

from collections.abc import Sequence
from typing import Any, Literal

from mvbench.api.run_options import document_run_options, select_run_options
from mvbench.contract.check_report import CheckReport, CheckResult
from mvbench.errors import InputError
from mvbench.protocol.plan import DatasetsLike, Experiment, UnavailableDataset, plan_datasets
from mvbench.protocol.row_order import plan_sorted_runs
from mvbench.protocol.runner import Runner
from mvbench.protocol.session import Session, open_temp_session
from mvbench.registry.methods import MethodLike, find_method
from mvbench.render.progress import show_progress
from mvbench.render.row_order import compute_order_gains
from mvbench.results.table import Results


@document_run_options
def check(
    method: MethodLike,
    *,
    sorted_rows: DatasetsLike = (),
    seeds: int | Sequence[int] = 5,
    clusters: int | Literal["auto"] | None = None,
    force: bool = False,
    jobs: int | None = None,
    threads: int = 1,
    timeout: float | None = 600,
    max_memory: float | str | None = None,
    device: str = "cpu",
    scheduler: Any = None,
    save_embeddings: bool = False,
    overwrite: bool = False,
    debug: bool = False,
    progress: bool = True,
) -> CheckReport:
    """Run the contract checks on a method, in a worker process. Nothing is stored.

    Parameters
    ----------
    method : str, class or estimator
        The method, in any form that `compare` accepts.
    sorted_rows : str, path, Dataset or a sequence of these, optional
        Labelled datasets on which to also fit the method with rows sorted by class and with
        shuffled rows. `seeds` and `clusters` apply only to these fits, which fail no check.
    timeout : float or None, default=600
        Time limit in seconds for all checks together. Ignored if `debug` is true.
    {seeds, clusters, jobs, threads, max_memory, device, scheduler, debug, progress}
    force, save_embeddings, overwrite : bool, default=False
        Accepted as in `compare`, but without effect, because no result is stored or written.

    Returns
    -------
    CheckReport
        The result of each check. A failed check raises no exception.

    Raises
    ------
    InputError
        If an argument is invalid, or a dataset in `sorted_rows` is unavailable or unlabelled.

    Examples
    --------
    >>> mvbench.check("cca").assert_passed()
    """
    options = select_run_options(locals()) | {"timeout": None if debug else timeout}
    resolved = find_method(method)
    datasets = plan_datasets(sorted_rows) if sorted_rows else []
    plan = [Experiment(resolved, dataset) for dataset in datasets]
    for data in (experiment.dataset for experiment in plan if not plan_sorted_runs([experiment])):
        reason = data.reason if isinstance(data, UnavailableDataset) else "It has no labels."
        raise InputError(f"sorted_rows: {data.name} cannot be sorted by class. {reason}")
    with open_temp_session(**options) as session:
        function = "mvbench.contract.checks:run_checks_task"
        task = session.make_task(function, resolved, spec=resolved.spec, debug=debug)
        [(_, outcome)] = session.run_tasks([task])
        if outcome.is_input_error:
            raise InputError(outcome.error)
        gains = _measure_order_gains(session, plan) if plan else []
    checks = outcome.value or [CheckResult("runs", "failed", outcome.error or "")]
    return CheckReport(resolved.label, checks, gains)


def _measure_order_gains(session: Session, plan: list[Experiment]) -> list[dict[str, Any]]:
    shuffled_runs = Runner(session, plan).execute_plan(show_progress)
    sorted_runs = Runner(session, plan_sorted_runs(plan)).execute_plan(show_progress)
    return compute_order_gains(Results(shuffled_runs), Results(sorted_runs), {})
