"""Reads the files that describe a method, without importing the method."""

from dataclasses import fields
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from mvbench.errors import InputError, make_lookup_error
from mvbench.files import PathLike
from mvbench.registry.specs import MethodSpec

_SPEC_KEYS = {field.name for field in fields(MethodSpec)} - {"name"}


def read_method_specs(directory: PathLike) -> list[MethodSpec]:
    """Read the spec of each method that a package describes in a `NAME.toml`.

    Such a file has the fields of `MethodSpec`, including `target`, and may have published figures
    under `[paper]`. Its `common_departures` lists keys of `departures.toml` in `directory`.

    Parameters
    ----------
    directory : str or path-like
        The package's directory. Its direct subdirectories are searched too.

    Returns
    -------
    list of MethodSpec
        One for each TOML file that has a `target`, named after the file.

    Raises
    ------
    InputError
        If a file has an unknown key, or a value of the wrong type.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("mine.toml").write_text('target = "my_package.method:Mine"')
    >>> [spec.name for spec in mvbench.read_method_specs(".")]
    ['mine']
    """
    root = Path(directory).absolute()
    paths = sorted([*root.glob("*.toml"), *root.glob("*/*.toml")])
    return [_read_spec(path, root) for path in paths if "target" in _decode_file(path)]


def find_method_file(spec: MethodSpec, name: str) -> Path | None:
    """Return the file `name` in the package of `spec.target`, or in the nearest parent package."""
    paths = (directory / name for directory in _list_package_directories(spec.target))
    return next(filter(Path.is_file, paths), None)


def read_method_file[T](
    spec: MethodSpec, name: str, value_type: type[T], key: str = ""
) -> T | None:
    """Return the TOML or JSON file `name`, or its entry `key`, or None if that does not exist."""
    if (path := find_method_file(spec, name)) is None:
        return None
    content = _decode_file(path).get(key) if key else _decode_file(path)
    return None if content is None else _convert_content(content, value_type, path)


def _read_spec(path: Path, root: Path) -> MethodSpec:
    content = {key: value for key, value in _decode_file(path).items() if key != "paper"}
    if keys := content.pop("common_departures", ()):
        common = _decode_file(root / "departures.toml")
        for key in set(keys) - common.keys():
            raise make_lookup_error(f"common departure in {path},", key, common)
        content["departures"] = [*map(common.get, keys), *content.get("departures", ())]
    for key in content.keys() - _SPEC_KEYS:
        raise make_lookup_error(f"key in {path},", key, _SPEC_KEYS)
    return _convert_content(content | {"name": path.stem}, MethodSpec, path)


@cache
def _list_package_directories(target: str) -> list[Path]:
    """Return the directory of each package in `target`, innermost first."""
    package_name, *parts = target.partition(":")[0].split(".")
    is_importable = package_name.isidentifier() and package_name != "__main__"
    package = find_spec(package_name) if is_importable else None
    roots = (package and package.submodule_search_locations) or ()
    return [Path(root, *parts[:depth]) for depth in range(len(parts), -1, -1) for root in roots]


@cache
def _decode_file(path: Path) -> dict[str, Any]:
    decode = msgspec.json.decode if path.suffix == ".json" else msgspec.toml.decode
    try:
        return decode(path.read_bytes(), type=dict[str, Any])
    except (msgspec.MsgspecError, OSError) as error:
        raise InputError(f"{path}: {error}") from None


def _convert_content[T](content: Any, value_type: type[T], path: Path) -> T:
    try:
        return msgspec.convert(content, value_type)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from None
