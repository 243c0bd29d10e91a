"""Imports a task's class, and records the files that it depends on."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mvbench.execution.seeding import set_global_seed
from mvbench.execution.tracing import Tracer
from mvbench.registry.code import Target
from mvbench.registry.pickling import BoundClass, is_importable


@dataclass(frozen=True)
class LoadedClass:
    """A task's target, with the files that importing it read and those that it declares."""

    target: Target
    cls: Any
    files: dict[str, str]
    tracer: Tracer


def load_target(target: Target, tracer: Tracer) -> LoadedClass:
    set_global_seed(0, tracer)
    cls = target.load_class()
    tracer.declare_files(_list_declared_files(cls.cls if isinstance(cls, BoundClass) else cls))
    return LoadedClass(target, cls, tracer.get_checksums(), tracer)


def _list_declared_files(cls: object) -> list[Path]:
    """Return the `depends_on` paths of `cls` and its bases.

    Each is relative to the file of the declaring class or, if it has none, the working directory.
    """
    paths = []
    for owner in getattr(cls, "__mro__", ()):
        declared = vars(owner).get("depends_on", ())
        for name in [declared] if isinstance(declared, str | os.PathLike) else declared:
            file = sys.modules[owner.__module__].__file__ if is_importable(owner) else None
            directory = Path(file).parent if file else Path.cwd()
            paths.append(directory / Path(name).expanduser())
    return paths
