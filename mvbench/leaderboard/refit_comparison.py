"""A sequential test of claimed scores against refits that cannot reproduce them exactly.

On another processor or with other libraries, rounding sends an iterative fit to another local
optimum. One seed's score is then uninformative, so the test is on the mean of the paired
differences between claimed and refitted scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev

from scipy.special import stdtrit

from mvbench.leaderboard.verification import CheckStatus
from mvbench.protocol.metrics import compute_scores
from mvbench.store.record import Run

MIN_AGREEMENT = 0.99
"""The fraction of samples on which two clusterings must agree to count as equal."""
EXCESS_TOLERANCE = 0.01
"""A systematic difference of this size may come from the libraries, and is not an error."""
MAX_EXCESS = 0.025
"""Claims pass early once their mean excess over the refits is shown to be below this."""
MIN_PAIR_COUNT = 5
_FAILURE_CONFIDENCE = 0.9995
_PASS_CONFIDENCE = 0.975
_MIN_STANDARD_DEVIATION = 0.005


@dataclass(frozen=True)
class RefitPair:
    """A stored run and its refit, compared by the first of their metrics."""

    claimed: Run
    refitted: Run

    @property
    def metric(self) -> str:
        return next(iter(self.refitted.metrics))

    @property
    def excess(self) -> float:
        return self.claimed.metrics[self.metric] - self.refitted.metrics[self.metric]

    @cached_property
    def agreement(self) -> float:
        scores = compute_scores(self.claimed.predicted_labels(), self.refitted.predicted_labels())
        return scores["acc"]

    @property
    def is_at_ceiling(self) -> bool:
        """Whether the refit scores so high that the claim could hardly have been inflated."""
        return self.refitted.metrics[self.metric] > 1 - 2 * MAX_EXCESS


def compare_scores(pairs: Sequence[RefitPair], is_final: bool) -> tuple[CheckStatus, str] | None:
    """Return the status of all `pairs` with its reason, or None if more refits are needed.

    With `is_final`, no more refits can be made, and the result is never None.
    """
    excesses = [pair.excess for pair in pairs]
    count, mean = len(pairs), fmean(excesses)
    summary = (
        f"Refitted in another environment, {count} of its runs claim {mean:.3f} more "
        f"{pairs[0].metric} on average than their refits."
    )
    may_pass = is_final or not all(pair.is_at_ceiling for pair in pairs)
    if may_pass and all(pair.agreement >= MIN_AGREEMENT for pair in pairs):
        return "rerun", ""
    if count < MIN_PAIR_COUNT:
        reason = f"{summary} A statistical test needs {MIN_PAIR_COUNT} runs."
        return ("unchecked", reason) if is_final else None
    standard_error = max(stdev(excesses), _MIN_STANDARD_DEVIATION) / count**0.5
    if mean - stdtrit(count - 1, _FAILURE_CONFIDENCE) * standard_error > EXCESS_TOLERANCE:
        return "failed", summary
    margin = stdtrit(count - 1, _PASS_CONFIDENCE) * standard_error
    if may_pass and mean + margin < MAX_EXCESS:
        return "rerun", ""
    if not is_final:
        return None
    if mean < MAX_EXCESS or mean - margin < 0:
        return "rerun", ""
    return "unchecked", f"{summary} Their variance is too high for a conclusive test."
