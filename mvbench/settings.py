"""Parsing of names with settings, such as `melmoe:gamma=1.5:layers=4`, and setting types."""

import re
from annotationlib import Format, ForwardRef
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from inspect import Parameter, signature
from typing import Annotated, Any, Self

import msgspec

from mvbench.errors import InputError, make_lookup_error

type Count = Annotated[int, msgspec.Meta(ge=1)]
"""The type of a setting that is an integer of at least 1."""
type CountOrZero = Annotated[int, msgspec.Meta(ge=0)]
"""The type of a setting that is a non-negative integer."""
type Positive = Annotated[float, msgspec.Meta(gt=0)]
"""The type of a setting that is a float above 0."""
type Weight = Annotated[float, msgspec.Meta(ge=0)]
"""The type of a setting that is a non-negative float."""
type Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
"""The type of a setting that is a fraction in [0, 1]."""

_SETTING_START = re.compile(r":\s*(?=[A-Za-z_][\w-]*\s*=)")
_KEYWORD_VALUES = {"true": True, "false": False, "none": None}


@dataclass(frozen=True)
class Range:
    """The interval from which `tune` samples a setting.

    Parameters
    ----------
    low, high : int or float
        The inclusive bounds. If both are integers, only integers are sampled.
    log : bool, default=False
        Whether to sample on a logarithmic scale, as in `Range(1e-4, 1e-2, log=True)`.
    """

    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class ParsedName:
    """A name, import path or file path, with its settings as unconverted text."""

    name: str
    settings: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse `text` of the form `name:key=value:key=value`."""
        name, *pairs = _SETTING_START.split(text.strip())
        settings: dict[str, str] = {}
        for pair in pairs:
            key, value = (part.strip() for part in pair.split("=", 1))
            key = key.replace("-", "_")
            if key in settings:
                raise InputError(f"'{text}' sets '{key}' twice.")
            settings[key] = value
        return cls(name, settings)

    def merge_settings(self, settings: Mapping[str, Any]) -> Self:
        """Return a copy with `settings` added, overriding existing keys."""
        overrides = {key: str(value) for key, value in settings.items()}
        return type(self)(self.name, {**self.settings, **overrides})

    def __str__(self) -> str:
        return ":".join([self.name, *(f"{k}={v}" for k, v in sorted(self.settings.items()))])


def split_names(raw_names: str | Sequence[str]) -> list[str]:
    """Return the stripped, non-empty names in `raw_names`, a sequence or comma-separated text."""
    names = raw_names.split(",") if isinstance(raw_names, str) else raw_names
    return [name.strip() for name in names if name.strip()]


def to_setting_text(value: Any) -> str:
    """Format `value` as the text of a setting. A list or tuple becomes `a+b`."""
    return "+".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def parse_literal(text: str) -> Any:
    """Parse `text` as an int, float, bool or None. Return any other text, or `nan`, unchanged."""
    for number_type in () if "nan" in text.lower() else (int, float):
        with suppress(ValueError):
            return number_type(text)
    return _KEYWORD_VALUES.get(text.lower(), text)


def validate_setting(owner: str, key: str, value: Any, annotation: Any) -> Any:
    """Convert `value` to the type `annotation`, so that 2 and 2.0 are the same setting.

    If that fails, raise an `InputError` that names the setting `key` and its `owner`.
    """
    python_value = value.item() if hasattr(value, "item") else value
    try:
        return msgspec.convert(python_value, annotation)
    except msgspec.ValidationError as error:
        type_info = msgspec.inspect.type_info(annotation)
        reason = str(error)
        if isinstance(type_info, msgspec.inspect.LiteralType):
            reason = f"The choices are: {', '.join(map(str, type_info.values))}"
        raise InputError(f"{owner}: invalid value '{value}' for '{key}'. {reason}.") from None


def get_parameters(function: Callable[..., Any]) -> Mapping[str, Parameter]:
    """Return the parameters of `function`. An undefined annotation is a `ForwardRef`."""
    return signature(function, annotation_format=Format.FORWARDREF).parameters


def parse_settings(
    owner: str, function: Callable[..., Any], settings: Mapping[str, str]
) -> dict[str, Any]:
    """Convert the text values of `settings` to keyword arguments of `function`.

    Raise an `InputError` that names `owner` for an unknown key or an invalid value.
    """
    parameters = get_parameters(function)
    has_var_keyword = any(p.kind is Parameter.VAR_KEYWORD for p in parameters.values())
    keyword_kinds = (Parameter.KEYWORD_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
    keywords = {name: p for name, p in parameters.items() if p.kind in keyword_kinds}
    arguments = {}
    for key, text in settings.items():
        if key not in keywords and not has_var_keyword:
            raise make_lookup_error(f"{owner} setting", key, keywords)
        arguments[key] = _parse_setting(owner, key, text, keywords.get(key))
    return arguments


def _parse_setting(owner: str, key: str, text: str, parameter: Parameter | None) -> Any:
    value = parse_literal(text)
    if parameter is None:
        return value
    annotation = parameter.annotation
    if annotation is Parameter.empty or isinstance(annotation, str | ForwardRef):
        # Without a usable annotation, the type of the default decides.
        if isinstance(parameter.default, str) and text == "none":
            return text
        is_float = isinstance(parameter.default, float) and type(value) is int
        return float(value) if is_float else value
    # The text itself is tried second, so `view=2` and `preprocess=none` can be names.
    for candidate in (value, text, [parse_literal(part) for part in text.split("+")]):
        with suppress(msgspec.ValidationError, TypeError):
            return msgspec.convert(candidate, annotation)
    return validate_setting(owner, key, value, annotation)
