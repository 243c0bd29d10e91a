"""Resolves a method's name, path, class or instance, without importing the method."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mvbench.errors import InputError, make_lookup_error
from mvbench.registry.code import Target, is_program_name
from mvbench.registry.discovery import get_registry
from mvbench.registry.pickling import is_importable, pickle_class
from mvbench.registry.specs import MethodSpec
from mvbench.settings import ParsedName, get_parameters, parse_literal

if TYPE_CHECKING:
    from mvbench.data.views import Views

type MethodLike = Any
"""Text, a path, a class or an instance."""
SET_BY_HARNESS = {"n_clusters": "--clusters", "random_state": "--seeds", "device": "--device"}


@dataclass(frozen=True)
class ResolvedMethod:
    """A method with its settings. `label` is the text that the user wrote."""

    label: str
    spec: MethodSpec
    settings: Mapping[str, str]
    pickled_target: Target | None = None
    """Set if workers cannot import the class."""

    @cached_property
    def target(self) -> Target:
        return self.pickled_target or Target.parse(self.spec.target)

    def merge_settings(self, settings: Mapping[str, Any]) -> Self:
        parsed = ParsedName(self.spec.name, self.settings).merge_settings(settings)
        return replace(self, label=str(parsed), settings=parsed.settings)

    def get_skip_reason(self, views: Views) -> str | None:
        """Return which of the method's declared limits `views` exceeds, or None."""
        spec = self.spec
        if len(views) < spec.min_views:
            return f"It needs at least {spec.min_views} views, not {len(views)}."
        if spec.max_views is not None and len(views) > spec.max_views:
            return f"It takes at most {spec.max_views} views, not {len(views)}."
        if spec.max_samples is not None and views.n_samples > spec.max_samples:
            return f"It takes at most {spec.max_samples:,} samples, not {views.n_samples:,}."
        return None


def find_method(method: MethodLike) -> ResolvedMethod:
    """Resolve a name, `module:Class`, `file.py:Class` or `program.toml`, with any settings.

    `method` may also be a class, or an instance, whose constructor arguments become the settings.
    """
    if not isinstance(method, str | os.PathLike):
        return _resolve_object(method)
    method = os.fspath(method)
    parsed, specs = ParsedName.parse(method), get_registry().methods
    name, _, rest = parsed.name.partition(":")
    if parsed.name in specs or parsed.name.lower() in specs:
        spec = specs.get(parsed.name) or specs[parsed.name.lower()]
    elif name in specs and not rest[:1].isupper():
        raise InputError(f"'{method}' needs a value for '{rest}', as in '{name}:{rest}=VALUE'.")
    elif parsed.name.endswith(".py"):
        raise InputError(f"Name the class too, as in '{parsed.name}:MyMethod'.")
    elif rest or is_program_name(parsed.name):
        Target.parse(parsed.name)
        spec = MethodSpec(name=parsed.name, target=parsed.name)
    else:
        raise make_lookup_error("method", parsed.name, specs)
    return ResolvedMethod(method.strip(), spec, parsed.settings)


def _resolve_object(method: Any) -> ResolvedMethod:
    cls = method if isinstance(method, type) else type(method)
    if not (hasattr(cls, "fit_predict") or hasattr(cls, "fit")):
        raise InputError(f"A method must have `fit_predict(views)`, and {cls.__name__} does not.")
    settings, objects = ({}, {}) if method is cls else _extract_settings(method)
    specs, name = get_registry().methods, f"{cls.__module__}:{cls.__qualname__}"
    if is_importable(cls) and not objects:
        matches = (s for s in specs.values() if s.target == name and not s.best_view_by_labels)
        name = name if method is cls else next((spec.name for spec in matches), name)
        return find_method(str(ParsedName(name, settings)))
    content, fingerprint = pickle_class(cls, objects)
    pickled_target = Target(cls.__name__, fingerprint, Path.cwd(), content)
    short_name = name if cls.__name__ in specs else cls.__name__
    short_name += f"-{fingerprint[:6]}" if objects else ""
    spec = MethodSpec(name=short_name, target=name)
    return ResolvedMethod(str(ParsedName(short_name, settings)), spec, settings, pickled_target)


def _extract_settings(instance: Any) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the non-default constructor arguments: those expressible as text, and the others."""
    from mvbench.registry.instances import get_constructor_arguments

    cls, settings, objects = type(instance), {}, {}
    preset_settings = getattr(cls, "presets", {}).get(getattr(instance, "preset", None), {})
    defaults = {key: p.default for key, p in get_parameters(cls).items()} | dict(preset_settings)
    for key, value in get_constructor_arguments(instance).items():
        default = defaults.get(key, Parameter.empty)
        value = value.item() if getattr(value, "shape", None) == () else value
        is_literal = value is None or isinstance(value, str | int | float | tuple | list)
        if value is default or (is_literal and type(value) is type(default) and value == default):
            continue
        # As a setting, `preprocess` reaches the constructor of a `Method` only.
        is_literal &= key != "preprocess" or hasattr(cls, "check_settings")
        text = str(value) if is_literal else ""
        if re.fullmatch(r"[\w.+-]+", text) and parse_literal(text) == value:
            settings[key] = text
        else:
            objects[key] = value
    return settings, objects


def find_method_spec(method: str) -> MethodSpec | None:
    """Return the registered spec of `method`, or None. Nothing is imported."""
    return get_registry().methods.get(ParsedName.parse(method).name)


def get_family(method: str) -> str:
    spec = find_method_spec(method)
    return spec.family if spec else "other"
