"""`CheckReport`, the result of `mvbench.check`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from mvbench.render.row_order import build_order_table
from mvbench.render.table import Entry, Table
from mvbench.render.text import TableRepr


@dataclass(frozen=True)
class CheckResult:
    """The name of a `check`, its `status`, and an `explanation` of that status."""

    check: str
    status: Literal["passed", "failed", "skipped"]
    explanation: str


@dataclass(frozen=True, repr=False)
class CheckReport(TableRepr):
    """The results of the contract checks on one method.

    Attributes
    ----------
    method : str
        The method's name, with its settings.
    checks : list of CheckResult
        The result of each check.
    row_order : list of dict
        For each dataset in `sorted_rows`, the ACC on shuffled rows and on rows sorted by class.
    """

    method: str
    checks: list[CheckResult]
    row_order: list[dict[str, Any]] = field(default_factory=list)

    @property
    def failures(self) -> list[CheckResult]:
        """The results of the failed checks."""
        return [result for result in self.checks if result.status == "failed"]

    def build_tables(self) -> list[Table]:
        rows: list[list[Entry | str]] = [
            [r.check, Entry(r.status, "problem" if r in self.failures else None), r.explanation]
            for r in self.checks
        ]
        summary = f"{len(self.failures)} failed." if self.failures else "No check failed."
        header = ["Check", "Result", "Explanation"]
        table = Table(
            title=self.method, header=header, sections=[rows], n_labels=3, notes=[summary]
        )
        return [table, build_order_table(self.row_order)] if self.row_order else [table]

    def assert_passed(self) -> None:
        """Raise an `AssertionError` that explains each failed check, if there is one."""
        if self.failures:
            reasons = "".join(f"\n- {r.check}: {r.explanation}" for r in self.failures)
            raise AssertionError(f"{self.method} violates the contract:{reasons}")
