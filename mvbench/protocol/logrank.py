"""The log-rank test for a difference in survival between clusters."""

import numpy as np

from mvbench.data.matrix import Array
from mvbench.data.survival import Survival

MAX_PERMUTATIONS = 10_000
_MAX_EXCEEDANCES = 100
_BATCH_ELEMENTS = 2_000_000


class LogRank:
    """The k-sample log-rank test, with a permutation p-value.

    The chi-squared approximation is anti-conservative for small cohorts and small clusters.
    """

    def __init__(self, survival: Survival) -> None:
        self._has_follow_up = survival.has_follow_up
        time, self._event = survival.time[self._has_follow_up], survival.event[self._has_follow_up]
        event_times, event_counts = np.unique(time[self._event], return_counts=True)
        # A sample is at risk at the first `_exposure` event times.
        self._exposure = np.searchsorted(event_times, time, side="right")
        self._at_risk = len(time) - np.cumsum(np.bincount(self._exposure))[: len(event_times)]
        self._event_counts = event_counts
        survivors = self._at_risk - event_counts
        self._variances = event_counts * survivors / np.maximum(self._at_risk - 1, 1)

    def compute_statistic(self, labels: Array) -> float:
        return float(self._compute_statistics(self._encode_groups(labels)[None])[0])

    def compute_p_value(self, labels: Array) -> float:
        """Return the permutation p-value of `labels`, at least 1 / (`MAX_PERMUTATIONS` + 1).

        Sampling stops early once `_MAX_EXCEEDANCES` permutations reach the observed statistic.
        """
        groups, rng = self._encode_groups(labels), np.random.default_rng(0)
        if not len(self._event_counts) or not groups.any():
            return 1.0
        observed, n_exceeding, n_permutations = self.compute_statistic(labels), 0, 0
        batch_size = int(np.clip(_BATCH_ELEMENTS // (len(groups) * (groups.max() + 1)), 1, 250))
        while n_exceeding < _MAX_EXCEEDANCES and n_permutations < MAX_PERMUTATIONS:
            count = min(batch_size, MAX_PERMUTATIONS - n_permutations)
            shuffled = rng.permuted(np.tile(groups, (count, 1)), axis=1)
            n_exceeding += int((self._compute_statistics(shuffled) >= observed - 1e-7).sum())
            n_permutations += count
        return (n_exceeding + 1) / (n_permutations + 1)

    def _encode_groups(self, labels: Array) -> Array:
        return np.unique(labels[self._has_follow_up], return_inverse=True)[1]

    def _compute_statistics(self, groups: Array) -> Array:
        """Return (O − E)ᵀ V⁺ (O − E) for each row of `groups`, with hypergeometric covariance V."""
        n_rows, n_groups, n_times = len(groups), groups.max() + 1, len(self._event_counts) + 1
        bins = np.arange(n_rows)[:, None] * n_groups + groups
        observed = np.bincount(bins[:, self._event].ravel(), minlength=n_rows * n_groups)
        exit_bins = (bins * n_times + self._exposure).ravel()
        exits = np.bincount(exit_bins, minlength=n_rows * n_groups * n_times)
        at_risk = exits.reshape(n_rows, n_groups, n_times)[..., :0:-1].cumsum(axis=2)[..., ::-1]
        fractions = at_risk / self._at_risk
        excess = observed.reshape(n_rows, n_groups) - fractions @ self._event_counts
        covariance = -(fractions * self._variances) @ fractions.transpose(0, 2, 1)
        covariance += np.eye(n_groups) * (fractions @ self._variances)[:, None]
        inverse = np.linalg.pinv(covariance, rcond=1e-10, hermitian=True)
        return np.asarray(np.einsum("ri,rij,rj->r", excess, inverse, excess))
