"""Locates and imports a method's class."""

import sys
from dataclasses import dataclass, field
from functools import reduce
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from mvbench.errors import InputError, make_lookup_error
from mvbench.registry.pickling import unpickle_class


@dataclass(frozen=True)
class Target:
    """The location of a class: an installed module, or a file or package in `directory`.

    `module` may also be the name of a TOML file that declares a program. A class that cannot be
    imported, such as a notebook's, is stored in `pickled`, and `attribute` is its fingerprint.
    """

    module: str
    attribute: str
    directory: Path | None = None
    pickled: bytes | None = field(default=None, compare=False, repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse `module:Class`, `file.py:Class` or `program.toml`, without importing anything."""
        module, _, attribute = (text, "", "") if is_program_name(text) else text.rpartition(":")
        if module.lower().endswith((".py", ".toml")):
            path = Path(module).expanduser().resolve()
            if not path.is_file():
                raise InputError(f"There is no file '{module}' for the method '{text}'.")
            return cls(path.stem if attribute else path.name, attribute, path.parent)
        package = module.partition(".")[0]
        if package.isidentifier() and package != "__main__":
            if PathFinder.find_spec(package, [str(Path.cwd())]) and not find_spec(package):
                return cls(module, attribute, Path.cwd())
            if find_spec(package):
                return cls(module, attribute)
        raise InputError(f"Cannot find the module '{module}' of '{text}'. Is it installed?")

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def is_program(self) -> bool:
        return is_program_name(self.module)

    def get_location(self) -> Path:
        """Return the file, or the directory of the top-level package, that contains the class."""
        if self.directory is not None:
            file_path = self.directory / (self.module if self.is_program else f"{self.module}.py")
            return file_path if file_path.is_file() else self.directory / self.package
        spec = find_spec(self.package)
        if spec is None:
            raise InputError(f"The package '{self.package}' is not installed.")
        return Path(next(iter(spec.submodule_search_locations or [spec.origin or ""])))

    def load_class(self) -> Any:
        if self.pickled is not None:
            return unpickle_class(self.pickled)
        if self.is_program:
            from mvbench.programs.program import build_program_class

            return build_program_class(self.get_location())
        module = self._import_module()
        try:
            return reduce(getattr, self.attribute.split("."), module)
        except AttributeError:
            classes = [name for name, value in vars(module).items() if isinstance(value, type)]
            raise make_lookup_error(f"class in {self.module},", self.attribute, classes) from None

    def _import_module(self) -> ModuleType:
        if self.directory is None:
            return import_module(self.module)
        if str(self.directory) not in sys.path:
            sys.path.append(str(self.directory))
        path = self.directory / f"{self.module}.py"
        existing_spec = find_spec(self.module) if self.module.isidentifier() else None
        if not path.is_file() or (existing_spec and existing_spec.origin == str(path)):
            return import_module(self.module)
        # A private name prevents a file such as `random.py` from shadowing the standard module.
        name = "_mvbench_" + self.module.replace(".", "_")
        if name not in sys.modules:
            spec = spec_from_file_location(name, path)
            assert spec and spec.loader
            sys.modules[name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
        return sys.modules[name]


def is_program_name(name: str) -> bool:
    return name.lower().endswith(".toml")
