"""Recovers the constructor arguments of an estimator instance, and verifies them."""

from collections.abc import Mapping
from inspect import Parameter
from typing import Any

from mvbench.errors import InputError
from mvbench.registry.state import (
    State,
    StatePath,
    find_differences,
    flatten_attributes,
    format_path,
    get_attributes,
    is_unset,
)
from mvbench.settings import get_parameters

# For a harness parameter that the instance does not store, one value for each of two copies.
_PLACEHOLDERS = {
    "n_clusters": (2, 3),
    "random_state": (0, 1),
    "seed": (0, 1),
    "device": ("cpu", "cpu"),
}


def get_constructor_arguments(instance: Any) -> dict[str, Any]:
    """Return the keywords that rebuild `instance`, except those that the harness sets.

    Raise `InputError` if a copy built from them would differ from `instance`.
    """
    cls, named_arguments, variadic_kinds = type(instance), {}, set()
    for name, parameter in get_parameters(cls).items():
        if parameter.kind in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL):
            variadic_kinds.add(parameter.kind)
        elif hasattr(instance, name):
            named_arguments[name] = getattr(instance, name)
        elif name not in _PLACEHOLDERS:
            raise InputError(
                f"{cls.__name__} does not keep its argument '{name}' under that name, so the "
                "instance cannot be copied for each seed. Store it, or pass the class."
            )
    attributes, state = get_attributes(instance), _flatten_instance(instance)
    kwargs: dict[str, Any] = {}
    differences = _find_copy_differences(cls, named_arguments, state)

    def try_kwargs(candidate: dict[str, Any]) -> None:
        nonlocal kwargs, differences
        remaining = _find_copy_differences(cls, candidate | named_arguments, state)
        if (len(remaining), len(candidate)) < (len(differences), len(kwargs)):
            kwargs, differences = candidate, remaining

    if differences and Parameter.VAR_KEYWORD in variadic_kinds:
        # `**kwargs` is either stored as a dict, or stored by name, as by a parent class.
        names = {path[0] for path in differences if path[0][0] != "_"}
        by_name = {name: value for name, value in attributes.items() if name in names}
        for value in (*attributes.values(), by_name):
            if isinstance(value, dict):
                try_kwargs(value)
        for name in by_name:
            toggled = kwargs.keys() ^ {name}
            try_kwargs({k: v for k, v in (by_name | kwargs).items() if k in toggled})
    is_fitted = _has_fitted_attributes(instance)
    for path, was_unset in sorted(differences.items()):
        is_scalar = isinstance(attributes.get(path[0]), str | int | float)
        is_setting = hasattr(cls, path[0]) if was_unset else is_scalar or bool(variadic_kinds)
        if not is_fitted or is_setting:
            raise InputError(
                f"Cannot copy this {cls.__name__} for each seed: its attribute "
                f"'{format_path(path)}' differs from that of a new instance with the same named "
                "arguments. Make the value a named parameter of `__init__`, store it unchanged "
                "under that name, and pass an instance that has not been fitted."
            )
    return {
        name: value
        for name, value in {**kwargs, **named_arguments}.items()
        if name not in _PLACEHOLDERS or (name == "seed" and name not in named_arguments)
    }


def get_harness_keywords(parameters: Mapping[str, Parameter]) -> set[str]:
    """Return the keywords that the harness passes to a constructor with these `parameters`."""
    has_kwargs = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    implicit = {"n_clusters", "random_state"} if has_kwargs else set()
    return implicit | (parameters.keys() & _PLACEHOLDERS.keys())


def _find_copy_differences(
    cls: type, arguments: Mapping[str, Any], state: State
) -> dict[StatePath, bool]:
    """Return the paths at which `cls(**arguments)` differs from `state`, and `is_unset` for each.

    A path at which two copies differ, such as that of a random initial weight, is omitted.
    """
    missing = get_harness_keywords(get_parameters(cls)) - arguments.keys()
    try:
        first, second = (
            _flatten_instance(cls(**arguments, **{k: _PLACEHOLDERS[k][index] for k in missing}))
            for index in range(2)
        )
    except Exception:  # The constructor rejects these arguments, so nothing is reproduced.
        return dict.fromkeys(state, False)
    paths = find_differences(state, first) - find_differences(first, second)
    return {path: is_unset(first, path) for path in paths}


def _flatten_instance(instance: Any) -> State:
    return flatten_attributes(instance, {"__main__", type(instance).__module__})


def _has_fitted_attributes(instance: Any) -> bool:
    """Return whether an attribute's name ends in an underscore, as fitted ones do."""
    attributes = getattr(instance, "__dict__", {})
    return any(k[-1] == "_" and k[0] != "_" and v is not None for k, v in attributes.items())
