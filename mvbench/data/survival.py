"""Survival data, with which clusters can be evaluated when there are no labels."""

from dataclasses import dataclass

import numpy as np

from mvbench.data.matrix import Array
from mvbench.errors import InputError


@dataclass(frozen=True, eq=False)
class Survival:
    """The right-censored survival time of each sample.

    Parameters
    ----------
    time : array-like of shape (n_samples,)
        The follow-up time, in any one unit. NaN marks a sample without follow-up.
    event : array-like of shape (n_samples,)
        True or 1 if the event was observed, and False or 0 if the sample was censored.

    Raises
    ------
    InputError
        If the shapes differ, a time is negative or infinite, or an event is not 0 or 1.

    Examples
    --------
    >>> Survival(time=[410, 95, 1200], event=[1, 1, 0]).n_events
    2
    """

    time: Array
    event: Array

    def __post_init__(self) -> None:
        try:
            time, event = np.asarray(self.time, dtype=float), np.asarray(self.event, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"Survival times and events must be numbers: {error}.") from None
        if time.ndim != 1 or time.shape != event.shape:
            raise InputError(
                f"Survival `time` has shape {time.shape} and `event` has shape {event.shape}. "
                "Expected shape (n_samples,) for both."
            )
        if (is_invalid := np.isinf(time) | (time < 0)).any():
            raise InputError(
                f"The survival time at row {is_invalid.argmax() + 1} is {time[is_invalid][0]:g}. "
                "Expected a finite, non-negative number."
            )
        if (is_invalid := ~np.isin(event, (0, 1))).any():
            raise InputError(
                f"The survival event at row {is_invalid.argmax() + 1} is {event[is_invalid][0]:g}. "
                "Expected 1 for the event or 0 for censored."
            )
        object.__setattr__(self, "time", time)
        object.__setattr__(self, "event", event.astype(bool) & self.has_follow_up)

    @property
    def has_follow_up(self) -> Array:
        """A boolean mask of shape (n_samples,) that is False where `time` is NaN."""
        return np.asarray(~np.isnan(self.time))

    @property
    def n_events(self) -> int:
        """The number of observed events."""
        return int(self.event.sum())

    def take(self, rows: Array) -> Survival:
        """Return the survival data of the samples at the indices `rows`."""
        return Survival(self.time[rows], self.event[rows])
