"""A `sys.meta_path` finder that reports imports, and runs their loaders in a context manager."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from mvbench.registry.import_log import find_next_spec

type ImportContext = Callable[[], AbstractContextManager[object]]


@dataclass(frozen=True)
class ImportHook:
    """Delegates to the finders after it in `sys.meta_path`.

    `on_import` receives each module's name and spec, which is None if no finder has the module.
    If it returns a context manager factory, the module is created and executed in that context.
    """

    on_import: Callable[[str, ModuleSpec | None], ImportContext | None]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = find_next_spec(self, name, path, target)
        if (context := self.on_import(name, spec)) and spec and spec.loader:
            spec.loader = _ContextLoader(spec.loader, context)  # type: ignore[assignment]
        return spec


@dataclass(frozen=True)
class _ContextLoader:
    """A proxy of `loader` that removes itself from the module before the module's code runs."""

    loader: Any
    context: ImportContext

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def create_module(self, spec: ModuleSpec) -> Any:
        with self.context():  # An extension module is loaded and initialised here.
            return self.loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        with self.context():
            self.loader.exec_module(module)
