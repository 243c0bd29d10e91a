"""Exceptions with user-facing messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """An invalid argument or input. The command line prints it and exits with status 2."""


class DataUnavailable(InputError):
    """A dataset's file is neither on this machine nor downloadable."""


class FitError(RuntimeError):
    """A method detected a failure during `fit`, such as a NaN loss."""


def make_lookup_error(category: str, name: str, valid_names: Iterable[str]) -> InputError:
    """Return an error for the unknown `name`, with the closest of `valid_names` or all of them."""
    choices = sorted(valid_names)
    by_lower_case = {choice.lower(): choice for choice in choices}
    if close_matches := get_close_matches(name.lower(), by_lower_case, n=1):
        hint = f"Did you mean '{by_lower_case[close_matches[0]]}'?"
    else:
        hint = f"The choices are: {', '.join(choices)}." if choices else "There are none."
    return InputError(f"Unknown {category} '{name}'. {hint}")
