"""Records the source of each local module as it is imported, since its file may be edited later.

`import mvbench` loads this module, so it imports only what Python loads at start-up.
"""

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

type ImportRecord = tuple[str, bytes, int]
"""The module's path, its source, and the time of the import in nanoseconds."""

IMPORT_RECORDS: dict[str, ImportRecord] = {}
_EXCLUDED_PREFIXES = (
    os.__file__.removesuffix("os.py"),
    __file__.removesuffix("registry/import_log.py"),
)


def start_recording() -> None:
    """Install the finder. Already imported modules are recorded with their current source."""
    for module in list(sys.modules.values()):
        # Attribute access would execute a lazily loaded module.
        if isinstance(module, type(sys)):
            _record_import(object.__getattribute__(module, "__dict__").get("__spec__"))
    sys.meta_path.insert(0, _RecordingFinder())


def find_next_spec(
    finder: Any, name: str, path: Sequence[str] | None, target: ModuleType | None
) -> ModuleSpec | None:
    """Return the first spec that a finder after `finder` in `sys.meta_path` has for `name`."""
    for other in sys.meta_path[sys.meta_path.index(finder) + 1 :]:
        if hasattr(other, "find_spec") and (spec := other.find_spec(name, path, target)):
            return spec
    return None


class _RecordingFinder:
    """Returns the result of the finders after it in `sys.meta_path` unchanged."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = find_next_spec(self, name, path, target)
        _record_import(spec)
        return spec


def _record_import(spec: ModuleSpec | None) -> None:
    if spec is None or not (path := spec.origin) or not path.endswith(".py"):
        return
    is_installed = "/site-packages/" in path or "/dist-packages/" in path
    if is_installed or path.startswith(_EXCLUDED_PREFIXES):
        return
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            IMPORT_RECORDS[spec.name] = path, file.read(), time.time_ns()
    except OSError:  # For example a module in a zip file.
        return
