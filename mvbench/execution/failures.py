"""Converts a task's exception to an `Outcome` that names the failing line of the user's code."""

import os
import traceback
from pathlib import Path

from mvbench.errors import FitError, InputError
from mvbench.execution.tasks import Outcome
from mvbench.registry.code import Target
from mvbench.registry.dependencies import HARNESS_DIRECTORY, is_library


def build_failure(error: BaseException, target: Target | None) -> Outcome:
    """Return the `Outcome` for `error`, and print its traceback to the run's log."""
    traceback.print_exception(error)
    error_type = type(error).__name__
    message = str(error) if isinstance(error, InputError | FitError) else f"{error_type}: {error}"
    if target and not isinstance(error, InputError):
        message += _format_user_frame(error, target)
    return Outcome(
        status="out-of-memory" if "MemoryError" in error_type else "failed",
        error=message,
        is_input_error=isinstance(error, InputError),
    )


def _format_user_frame(error: BaseException, target: Target) -> str:
    """Return the location of the innermost frame outside libraries and mvbench, or ""."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if frame.filename.startswith("<frozen") or path.is_relative_to(HARNESS_DIRECTORY):
            continue
        # A compiled extension's frames name source files that are not installed.
        if target.pickled is None and not path.exists():
            continue
        if not is_library(path):
            name = os.path.relpath(path, target.directory) if target.directory else path.name
            return f" ({name}, line {frame.lineno}, in {frame.name})"
    return ""
