"""`mvbench.verify`, which checks stored results, and its result class."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mvbench.api.refitting import NOTHING_TO_REFIT, refit_sample
from mvbench.leaderboard.data_finder import DataFinder, UserData
from mvbench.leaderboard.stored_runs import ResultsLike, read_sources
from mvbench.leaderboard.submission_checks import find_errors, find_unranked_reasons
from mvbench.leaderboard.verification import CHECK_STATUSES, Check, rescore_runs
from mvbench.registry.fidelity import get_display_name
from mvbench.render.table import Entry, Table
from mvbench.render.text import TableRepr
from mvbench.store.names import get_base_name

_MAX_LISTED_ERRORS = 30


@dataclass(frozen=True, repr=False)
class Verification(TableRepr):
    """The result of `mvbench.verify`.

    Attributes
    ----------
    checks : sequence of Check
        The status of each run that has scores.
    errors : sequence of str
        Errors in a store or pack as a whole. Each fails the verification.
    unranked_reasons : sequence of str
        Why runs that may be valid cannot be ranked. These neither pass nor fail.
    requested_reruns : int
        The value of `rerun`.
    """

    checks: Sequence[Check]
    errors: Sequence[str]
    unranked_reasons: Sequence[str] = ()
    requested_reruns: int = 0

    @property
    def counts(self) -> dict[str, int]:
        """The number of runs with each status."""
        counter = Counter(check.status for check in self.checks)
        return {status: counter[status] for status in CHECK_STATUSES}

    @property
    def failed(self) -> bool:
        """Whether a run failed its check, or there are `errors`."""
        return bool(self.errors or self.counts["failed"])

    @property
    def passed(self) -> bool:
        """Whether every score was checked and is correct. Absent data neither passes nor fails."""
        is_incomplete = self.counts["unchecked"] or self.unranked_reasons
        return bool(self.checks) and not (self.failed or is_incomplete)

    @property
    def outcome(self) -> str:
        """One of "passed", "failed", "unranked" and "unchecked"."""
        if self.failed or self.passed:
            return "failed" if self.failed else "passed"
        return "unranked" if self.unranked_reasons and not self.counts["unchecked"] else "unchecked"

    def to_rows(self) -> list[dict[str, Any]]:
        """Return one dict for each run, then one for each of `errors` and `unranked_reasons`."""
        rows = [
            {name: getattr(check.run, name) for name in ("method", "dataset", "seed")}
            | {"verdict": check.status, "reason": check.reason}
            for check in self.checks
        ]
        rows += [{"verdict": "failed", "reason": error} for error in self.errors]
        return rows + [{"verdict": "unranked", "reason": text} for text in self.unranked_reasons]

    def to_dict(self) -> dict[str, Any]:
        """Return the outcome, the counts and the runs, as `--format json` prints them."""
        runs = self.to_rows()[: len(self.checks)]
        problems = {"faults": self.errors, "shortfalls": self.unranked_reasons}
        return {"outcome": self.outcome, **self.counts, **problems, "runs": runs}

    def build_tables(self) -> list[Table]:
        counters: dict[str, Counter[str]] = defaultdict(Counter)
        for check in self.checks:
            counters[get_base_name(check.run.method)][check.status] += 1
        rows: list[list[Entry | str]] = [
            [
                Entry(get_display_name(method), "problem" if counter["failed"] else None),
                *(str(counter[status]) for status in CHECK_STATUSES),
            ]
            for method, counter in sorted(counters.items())
        ]
        header = ["Method", *(status.capitalize() for status in CHECK_STATUSES)]
        title, notes = self._format_title(), self._build_notes()
        return [Table(header=header, sections=[rows], title=title, notes=notes)]

    def _format_title(self) -> str:
        total, n_unchecked = len(self.checks), self.counts["unchecked"]
        if self.failed:
            return "Verification failed"
        if self.passed:
            return f"Verification passed: all {total} runs have the scores that they claim"
        if not total:
            return "Nothing to verify: no run has scores"
        if not n_unchecked:
            return f"All {total} runs have the scores that they claim, but some cannot be ranked"
        return f"Not verified in full: {n_unchecked} of {total} runs are unchecked"

    def _build_notes(self) -> list[str]:
        errors, notes = list(self.errors), list(self.unranked_reasons)
        for check in self.checks:
            run = check.run
            if check.status == "unchecked":
                notes.append(f"{run.dataset} is unchecked. {check.reason}")
            elif check.reason:
                line = f"{run.method} on {run.dataset}, seed {run.seed}: {check.reason}"
                (errors if check.status == "failed" else notes).append(line)
        if (n_omitted := len(errors) - _MAX_LISTED_ERRORS) > 0:
            errors[_MAX_LISTED_ERRORS:] = [f"And {n_omitted} more, which --format csv lists."]
        if self.counts["rescored"] and not self.requested_reruns:
            notes.append("Rescoring cannot detect fabricated labels: --rerun N refits a sample.")
        return errors + list(dict.fromkeys(notes))


def verify(*results: ResultsLike, rerun: int = 0, data: UserData | None = None) -> Verification:
    """Recompute each stored score from its predicted labels, and optionally refit a sample.

    Parameters
    ----------
    *results : str, path, Comparison or a list of these
        Store directories, pack files, directories that contain packs, or a command's results.
    rerun : int, default=0
        Number of randomly selected groups of runs to refit. A group is all seeds of one method on
        one dataset. If positive, at least one group of each method is refitted.
    data : mapping of str to path or Dataset, optional
        The data for each dataset name in `results` that is not installed.

    Returns
    -------
    Verification
        The status of each run. A failed verification raises no exception.

    Raises
    ------
    InputError
        If `results` are missing or unreadable, `rerun` is negative, or a name in `data` is not
        among the results.

    Examples
    --------
    >>> results = mvbench.compare("cca", "digit-pairs", seeds=2)
    >>> mvbench.verify(results).outcome
    'passed'
    """
    sources = read_sources(results)
    runs = [run for source in sources for run in source.runs]
    finder = DataFinder(runs, data)
    sample = refit_sample(rescore_runs(runs, finder), rerun, finder)
    errors = find_errors(sources, finder.class_counts)
    reasons = find_unranked_reasons(sources, finder.class_counts)
    reasons += [f"{name} is not ranked. {reason}" for name, reason in sample.unconfirmed.items()]
    if rerun and not sample.group_count:
        errors.append(NOTHING_TO_REFIT)
    return Verification(sample.checks, errors, reasons, rerun)
