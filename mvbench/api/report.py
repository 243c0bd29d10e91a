"""`mvbench.report`, which builds the leaderboard site, and its result class."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mvbench.api.outputs import OutputWriter, find_data_files
from mvbench.api.refitting import NOTHING_TO_REFIT, refit_sample
from mvbench.data.dataset import Dataset
from mvbench.data.matrix import Array
from mvbench.errors import InputError
from mvbench.files import PathLike
from mvbench.leaderboard.data_finder import DataFinder, UserData
from mvbench.leaderboard.leaderboard import Leaderboard
from mvbench.leaderboard.stored_runs import ResultsLike, merge_sources, read_sources
from mvbench.leaderboard.verification import Check, rescore_runs
from mvbench.render import downloads
from mvbench.render.leaderboard import build_rank_table, format_leaderboard
from mvbench.render.site.build import build_site
from mvbench.render.site.directory import check_directory, install_site
from mvbench.render.site.preview import DatasetPreview
from mvbench.render.site.site import Site
from mvbench.render.table import Table
from mvbench.render.text import TableRepr
from mvbench.store.record import Run

MARKDOWN_NAME = "LEADERBOARD.md"


@dataclass(frozen=True, repr=False)
class Report(TableRepr):
    """The result of `mvbench.report`.

    Attributes
    ----------
    leaderboard : Leaderboard
        The rankings of the runs with the newest protocol version.
    index : Path
        The site's front page.
    markdown : Path
        The leaderboard's Markdown file.
    older_leaderboards : sequence of Leaderboard
        One for each older protocol version in the results. Each has a site in a subdirectory.
    """

    leaderboard: Leaderboard
    index: Path
    markdown: Path
    older_leaderboards: Sequence[Leaderboard] = ()

    @property
    def failed_checks(self) -> list[Check]:
        """The checks of the runs that failed verification, in all leaderboards."""
        leaderboards = self.leaderboard, *self.older_leaderboards
        return [check for leaderboard in leaderboards for check in leaderboard.failed_checks]

    def build_tables(self) -> list[Table]:
        return [
            build_rank_table(leaderboard, ranking_table, ranking_table.metrics[0])
            for leaderboard in (self.leaderboard, *self.older_leaderboards)
            for ranking_table in leaderboard.ranking_tables
        ]

    def to_rows(self) -> list[dict[str, Any]]:
        """Return one dict for each method, metric and suite."""
        return downloads.export_rankings(self.leaderboard)

    def to_dict(self) -> dict[str, Any]:
        """Return the leaderboard, as `--format json` prints it."""
        return downloads.export_leaderboard(self.leaderboard)


def report(
    *results: ResultsLike,
    site: PathLike,
    markdown: PathLike | None = None,
    against: str | None = None,
    repository: str = "",
    rerun: int = 0,
    data: UserData | None = None,
    overwrite: bool = False,
) -> Report:
    """Merge stores and packs, check each run as `verify` does, and write a leaderboard site.

    Parameters
    ----------
    *results : str, path, Comparison or a list of these
        Store directories, pack files, directories that contain packs, or a command's results.
    site : str or path
        Output directory of the site.
    markdown : str or path, optional
        Output file of the Markdown leaderboard. By default, LEADERBOARD.md in `site`.
    against : str, optional
        Reference method of the pairwise tests. By default, the top method of each table.
    repository : str, optional
        URL of the project's repository, for the site's links to the docs and the code.
    rerun : int, default=0
        Number of groups of runs to refit, as in `verify`.
    data : mapping of str to path or Dataset, optional
        The data for each dataset name in `results` that is not installed.
    overwrite : bool, default=False
        Whether to replace files that mvbench did not write. An input is never replaced.

    Returns
    -------
    Report
        The leaderboard and the paths of its files.

    Raises
    ------
    InputError
        If `results` are missing, corrupt or in conflict, an argument is invalid, an output may not
        be replaced, or `rerun` is positive and no run can be refitted.

    Examples
    --------
    >>> results = mvbench.compare("cca", "digit-pairs", seeds=2)
    >>> mvbench.report(results, site="site").index.name
    'index.html'
    """
    if repository and not re.fullmatch(r"https?://[^\s/]+(/\S*)?", repository):
        raise InputError(f"repository must be a URL that starts with https://, got '{repository}'.")
    directory, sources = Path(site), read_sources(results)
    inputs = [source.pack or Path(source.name, "runs") for source in sources]
    outputs = OutputWriter(overwrite, chain(inputs, *map(find_data_files, (data or {}).values())))
    outputs.validate_paths(markdown)
    check_directory(directory, overwrite)
    runs = merge_sources(sources)
    finder, previews = DataFinder(runs, data), {}

    def add_preview(name: str, dataset: Dataset) -> None:
        previews[name] = DatasetPreview.from_dataset(dataset)

    sample = refit_sample(rescore_runs(runs, finder, add_preview), rerun, finder)
    if rerun and not sample.group_count:
        raise InputError(f"{NOTHING_TO_REFIT} Omit --rerun.")
    protocols = {run.protocol for run in runs if run.status != "skipped"}
    newest, *older = sorted(protocols or {runs[0].protocol}, reverse=True)
    leaderboard, *old_boards = (
        Leaderboard(
            [run for run in runs if run.protocol == protocol],
            sample.checks,
            finder.class_counts,
            against if protocol == newest else None,
            sample.unconfirmed if protocol == newest else (),
        )
        for protocol in (newest, *older)
    )
    stores = {run.key: source.store for source in sources if source.store for run in source.runs}

    def load_embedding(run: Run) -> Array | None:
        return stores[run.key].load_embeddings(run).get("embedding") if run.key in stores else None

    text = "\n".join(map(format_leaderboard, (leaderboard, *old_boards)))
    with TemporaryDirectory() as staging:
        staged_site = Site(Path(staging), leaderboard, previews, load_embedding, repository, older)
        build_site(staged_site)
        for board in old_boards:
            subdirectory = staged_site.directory / f"protocol-{board.protocol}"
            build_site(Site(subdirectory, board, previews, load_embedding, repository))
        if markdown is None:
            staged_site.write_file(MARKDOWN_NAME, text)
        install_site(staged_site.directory, directory, overwrite)
    if markdown is not None:
        outputs.write_text(markdown, text)
    markdown_path = Path(markdown or directory / MARKDOWN_NAME)
    return Report(leaderboard, directory / "index.html", markdown_path, old_boards)
