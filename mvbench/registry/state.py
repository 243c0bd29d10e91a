"""Flattens an object graph to text, to compare objects that have no usable `==`."""

import hashlib
import logging
import os
import re
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property
from io import IOBase
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

type StatePath = tuple[str, ...]
type State = dict[StatePath, str]
"""The text of each node, by the attribute names and `[key]`s that lead to it."""

_SCALAR_TYPES = (str, bytes, int, float, complex, type(None), np.generic, Enum)
_OPAQUE_TYPES = (logging.Logger, logging.Handler, IOBase, ModuleType)
_MAX_DEPTH = 12


def flatten_attributes(owner: Any, local_modules: Collection[str]) -> State:
    """Return the state of the attributes of `owner`, except fitted ones such as `labels_`.

    Class attributes and private attributes are included only for types of `local_modules`.
    """
    state: State = {}

    def visit_node(path: StatePath, value: Any, visited: dict[int, Any]) -> None:
        state[path], children = _expand_value(value, local_modules)
        if children and id(value) not in visited and len(path) < _MAX_DEPTH:
            visited[id(value)] = value
            for name, child in children.items():
                visit_node((*path, name), child, visited)

    for name, value in get_attributes(owner).items():
        visit_node((name,), value, {id(owner): owner})
    return state


def find_differences(first: State, second: State) -> set[StatePath]:
    return {path for path in first.keys() | second.keys() if first.get(path) != second.get(path)}


def is_unset(state: State, path: StatePath) -> bool:
    """Return whether the node is missing or has a typical initial value."""
    return state.get(path) in (None, "None", "False", "0", "0.0", "[]", "set()")


def format_path(path: StatePath) -> str:
    return ".".join(path).replace(".[", "[")


def get_attributes(owner: Any) -> dict[str, Any]:
    """Return the stored attributes of `owner`, slots included, without evaluating properties."""
    attributes = dict(getattr(owner, "__dict__", {}))
    if not isinstance(owner, type | ModuleType | FunctionType):
        for cls in type(owner).__mro__:
            for name, member in vars(cls).items():
                if isinstance(member, cached_property):
                    attributes.pop(name, None)
                elif isinstance(member, MemberDescriptorType) and hasattr(owner, name):
                    attributes[name] = getattr(owner, name)
    return {
        name: value
        for name, value in attributes.items()
        if name.isidentifier()
        and not isinstance(value, ModuleType)
        and (not name.endswith("_") or (name.endswith("__") and _is_method(name, value)))
    }


def _is_method(name: str, value: Any) -> bool:
    # Python adds `__annotate__` lazily in some cases.
    return isinstance(value, FunctionType) and not name.startswith("__annotate")


def _expand_value(value: Any, local_modules: Collection[str]) -> tuple[str, Mapping[str, Any]]:
    """Return the text of `value` and its children. Neither depends on an address or a hash seed."""
    if isinstance(value, _SCALAR_TYPES):
        return repr(value), {}
    process_globals = (os.environ, sys.path, sys.argv, sys.modules)
    if isinstance(value, _OPAQUE_TYPES) or any(value is other for other in process_globals):
        return "object", {}
    if isinstance(value, dict):
        items = {f"[{_format_value(key)}]": item for key, item in list(value.items())}
        return "dict", dict(sorted(items.items()))
    if isinstance(value, set | frozenset):
        return str(sorted(map(_format_value, value)) or "set()"), {}
    if isinstance(value, list | tuple):
        if all(isinstance(item, _SCALAR_TYPES) for item in value):
            return repr(value), {}
        return "sequence", {f"[{index}]": item for index, item in enumerate(value)}
    if isinstance(value, np.ndarray) or type(value).__name__ in ("Tensor", "Parameter"):
        with suppress(TypeError, RuntimeError, AttributeError):  # Sparse tensors, or other types.
            array = value if isinstance(value, np.ndarray) else value.numpy(force=True)
            content = repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
            return f"{array.dtype}{array.shape}", {"data": hashlib.sha256(content).hexdigest()}
    if isinstance(value, type | FunctionType):
        children = get_attributes(value) if value.__module__ in local_modules else {}
        if isinstance(value, FunctionType):
            children["__code__"] = value.__code__.co_firstlineno
            if value.__module__ in local_modules:
                children["__defaults__"] = value.__defaults__, value.__kwdefaults__
                with suppress(ValueError):  # An empty cell.
                    children["__closure__"] = [c.cell_contents for c in value.__closure__ or ()]
        return f"definition {value.__module__}.{value.__qualname__}", children
    if type(value).__module__ in local_modules:
        return type(value).__qualname__, get_attributes(value)
    return _format_value(value), {k: v for k, v in get_attributes(value).items() if k[0] != "_"}


def _format_value(value: Any) -> str:
    """Return `repr(value)` without addresses. One in angle brackets is replaced by a constant."""
    text = repr(value)
    is_identity = text.startswith("<") and not isinstance(value, Enum | type)
    return "object" if is_identity else re.sub(r" at 0x\w+", "", text)
