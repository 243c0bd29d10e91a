"""Pickles a class that workers cannot import, with any arguments that are not text.

The pickles go directly from this process to its workers, and are never stored.
"""

import copyreg
import hashlib
import io
import pickle
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from types import CodeType
from typing import Any

import msgspec

from mvbench.errors import InputError

_META_FIELDS = (
    *("gt", "ge", "lt", "le", "multiple_of", "pattern", "min_length", "max_length", "tz"),
    *("title", "description", "examples", "extra_json_schema", "extra"),
)


def _reduce_bounds(bounds: msgspec.Meta) -> tuple[Any, ...]:
    return partial(msgspec.Meta, **{name: getattr(bounds, name) for name in _META_FIELDS}), ()


# Annotations of settings may hold a `Meta`, which msgspec cannot pickle.
copyreg.pickle(msgspec.Meta, _reduce_bounds)


def is_importable(cls: type) -> bool:
    resolved: Any = sys.modules.get(cls.__module__)
    for name in cls.__qualname__.split("."):
        resolved = getattr(resolved, name, None)
    return cls.__module__ != "__main__" and resolved is cls


def pickle_class(cls: type, arguments: Mapping[str, Any]) -> tuple[bytes, str]:
    """Return the pickle, and a fingerprint of the code, its globals and `arguments`."""
    import cloudpickle

    class Fingerprinter(cloudpickle.Pickler):  # type: ignore[misc]
        """Omits what changes when a notebook cell runs again: file names and random class ids."""

        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, CodeType):
                fields = ("co_code", "co_consts", "co_names", "co_varnames", "co_exceptiontable")
                return tuple, ([getattr(value, field) for field in fields],)
            if isinstance(value, type) and not is_importable(value):
                reduced = super().reducer_override(value)
                if reduced is not NotImplemented:
                    constructor, args, *rest = reduced
                    return constructor, tuple(None if _is_random_id(v) else v for v in args), *rest
            return super().reducer_override(value)

    try:
        Fingerprinter(canonical := io.BytesIO()).dump((cls, arguments))
        content: bytes = cloudpickle.dumps((cls, arguments))
    except (pickle.PicklingError, TypeError, RecursionError) as error:
        raise InputError(
            f"{cls.__name__} uses something that cannot be sent to a worker ({error}). "
            "Create that object inside the fit, or put the class in a file."
        ) from error
    return content, hashlib.sha256(canonical.getvalue()).hexdigest()[:16]


def unpickle_class(content: bytes) -> BoundClass:
    return BoundClass(*pickle.loads(content))


@dataclass(frozen=True)
class BoundClass:
    """A class, with the constructor arguments that cannot be written as settings."""

    cls: type
    arguments: Mapping[str, Any]


def _is_random_id(value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch("[0-9a-f]{32}", value) is not None
