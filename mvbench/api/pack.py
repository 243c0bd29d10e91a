"""`mvbench.pack`, which writes stored runs into one compressed file for each method."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from mvbench.errors import InputError, make_lookup_error
from mvbench.files import PathLike, open_output_file
from mvbench.leaderboard import stored_runs
from mvbench.leaderboard.stored_runs import ResultsLike, merge_sources, read_sources
from mvbench.settings import split_names
from mvbench.store.merging import find_superseded_runs, get_run_key, merge_runs
from mvbench.store.names import get_base_name, make_file_stem
from mvbench.store.packs import SUFFIX, encode_pack, read_pack
from mvbench.store.record import Run


def pack(
    *results: ResultsLike, to: PathLike, methods: str | Sequence[str] = (), overwrite: bool = False
) -> list[Path]:
    """Write one pack file for each method, with its runs at all settings.

    An existing pack is merged with the new runs.

    Parameters
    ----------
    *results : str, path, Comparison or a list of these
        Store directories, pack files, directories that contain packs, or a command's results.
    to : str or path
        Output directory.
    methods : str or sequence of str, optional
        Methods to include. By default, all.
    overwrite : bool, default=False
        Whether an existing pack may lose finished runs that no new run replaces.

    Returns
    -------
    list of Path
        The pack files.

    Raises
    ------
    InputError
        If `results` are missing, corrupt or in conflict, a name in `methods` is not among them, or
        a pack would lose runs and `overwrite` is false.

    Examples
    --------
    >>> results = mvbench.compare("cca", "digit-pairs", seeds=2)
    >>> mvbench.pack(results, to="packs")[0].name
    'cca.pack.json.gz'
    """
    sources, requested = read_sources(results), list(map(get_base_name, split_names(methods)))
    available = {get_base_name(run.method) for source in sources for run in source.runs}
    for method in set(requested) - available:
        raise make_lookup_error("method in these results", method, available)
    by_method = defaultdict(list)
    for run in merge_sources([source.select_methods(requested or available) for source in sources]):
        by_method[get_base_name(run.method)].append(run)
    contents = {}
    for method, runs in by_method.items():
        path = Path(to) / f"{make_file_stem(method)}{SUFFIX}"
        contents[path] = encode_pack(_merge_with_pack(runs, path, overwrite))
    for path, content in contents.items():
        with open_output_file(path) as file:
            file.write(content)
    return list(contents)


def _merge_with_pack(runs: list[Run], path: Path, overwrite: bool) -> list[Run]:
    """Return `runs` merged with the pack at `path`, which may be the only copy of its runs."""
    existing = read_pack(path) if path.exists() else []
    merged = merge_runs(runs + existing)
    finished_keys = {get_run_key(run) for run in merged if run.status == "ok"}
    superseded = find_superseded_runs(existing, merged)
    lost_runs = [run for run in superseded if get_run_key(run) not in finished_keys]
    if lost_runs and not overwrite:
        raise InputError(
            f"{path} would lose {stored_runs.format_run_counts(lost_runs)}, because the version "
            "that replaces them lacks those seeds. Run them with it, or pass --overwrite."
        )
    stored_runs.warn_superseded(find_superseded_runs(runs + existing, merged))
    return merged
