"""Finds the description of each of a method's settings, without importing the method."""

import ast
import re
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from mvbench.registry.code import Target
from mvbench.registry.dependencies import HARNESS_DIRECTORY
from mvbench.registry.method_files import read_method_file
from mvbench.registry.specs import MethodSpec

_PARAMETERS_SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", re.M | re.S)
_PARAMETER_ENTRY = re.compile(r"^(\w+(?:, \w+)*)(?: :.*)?\n((?: +.*\n?)+)", re.M)


def get_parameter_descriptions(spec: MethodSpec) -> dict[str, str]:
    """Return the descriptions of the settings of `spec.target`, by name.

    They come from the numpydoc `Parameters` section of the class and of its bases. A package's
    `settings.toml` overrides them: with its top-level keys, and then with the table `spec.name`.
    """
    target = Target.parse(spec.target)
    descriptions = _read_class_docs(target.module, target.attribute, target.get_location().parent)
    entries = read_method_file(spec, "settings.toml", dict[str, str | dict[str, str]]) or {}
    shared = {name: text for name, text in entries.items() if isinstance(text, str)}
    specific = entries.get(spec.name)
    return descriptions | shared | (specific if isinstance(specific, dict) else {})


@cache
def _read_class_docs(module: str, class_name: str, root: Path) -> dict[str, str]:
    """Follow `from` imports and base classes through the sources in `root` and in mvbench."""
    suffixes = (".py", "/__init__.pyi", "/__init__.py")
    stems = [base / module.replace(".", "/") for base in (root, HARNESS_DIRECTORY.parent)]
    paths = (Path(f"{stem}{suffix}") for stem in stems for suffix in suffixes)
    if (path := next(filter(Path.is_file, paths), None)) is None:
        return {}
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    descriptions: dict[str, str] = {}
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            if full_name := _qualify_name(class_name, node, package):
                source, _, name = full_name.rpartition(".")
                descriptions = _read_class_docs(source, name, root)
        elif isinstance(node, ast.ClassDef) and node.name == class_name:
            for base_name in map(ast.unparse, reversed(node.bases)):
                if base_name != class_name:
                    descriptions = descriptions | _read_class_docs(module, base_name, root)
            descriptions = descriptions | _parse_parameters(ast.get_docstring(node) or "")
    return descriptions


def _qualify_name(name: str, node: ast.Import | ast.ImportFrom, package: str) -> str | None:
    """Return the absolute form of the dotted `name`, if the import `node` binds its start."""
    prefix = ""
    if isinstance(node, ast.ImportFrom):
        prefix = resolve_name("." * node.level + (node.module or ""), package) + "."
    for alias in node.names:
        if f"{name}.".startswith(f"{(bound_name := alias.asname or alias.name)}."):
            return prefix + alias.name + name.removeprefix(bound_name)
    return None


def _parse_parameters(docstring: str) -> dict[str, str]:
    section = _PARAMETERS_SECTION.search(docstring)
    entries = _PARAMETER_ENTRY.findall(section[1] if section else "")
    return {name: " ".join(text.split()) for names, text in entries for name in names.split(", ")}
