"""The callback types through which the runner reports progress."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from mvbench.store.record import Run

type Listener = AbstractContextManager[Callable[[Run], None]]
"""Entered for the duration of fitting. It provides a callback for each finished run."""
type Progress = Callable[[int, int], Listener]
"""Creates a `Listener` from the numbers of pending runs and of stored runs."""


def ignore_progress(n_pending: int, n_stored: int) -> Listener:
    return nullcontext(lambda run: None)
