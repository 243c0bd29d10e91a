"""Detects local modules that the caller modified after importing them, which no worker sees."""

import ast
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType
from typing import Any

from mvbench.errors import InputError
from mvbench.execution.pool import Pool
from mvbench.execution.seeding import set_global_seed
from mvbench.execution.tasks import Limits, Task
from mvbench.registry import state as states
from mvbench.registry.dependencies import is_library
from mvbench.registry.import_log import ImportRecord
from mvbench.registry.state import State, StatePath
from mvbench.store.directory import Store
from mvbench.store.keys import compute_digest

type ImportRecords = Mapping[str, ImportRecord]

# A random boolean is mistaken for a constant with a probability of 2 ** -_REPEAT_COUNT.
_REPEAT_COUNT = 10
# Functions whose results can agree between workers and still differ in the caller.
_VOLATILE_FUNCTION = re.compile(
    r"(strf|local|gm|asc|c)?time|(utc)?now|today|getppid|isatty|set|get_num_\w+|cpu_count"
)


def check_module_state(records: ImportRecords, store: Store, limits: Limits) -> None:
    """Raise `InputError` if the state of these modules differs from that of a fresh import."""
    state = _flatten_modules(records)
    sources = [source for _, source, _ in records.values()]
    key = compute_digest(ascii(sorted(state.items())), sources)
    if store.get_cached(key, bool):
        return
    with closing(Pool(limits)) as pool:
        modified = _find_modified_paths(state, records, partial(_request_state, pool, records))
    if modified:
        path = min(modified)
        raise InputError(
            f"The module '{path[0]}' was modified after its import: {states.format_path(path)} "
            f"differs from the value that {records[path[0]][0]} sets. Workers import it afresh and "
            "would not see that. Pass the value as a constructor argument, or edit the file and "
            "reload the module."
        )
    store.set_cached(key, True)


def import_and_flatten(_context: object, request: tuple[ImportRecords, bool, int]) -> State | None:
    """In a worker, return the state of a fresh import from the recorded or the current sources.

    Return None if the import reads a data file that was edited after the caller's import.
    """
    records, uses_recorded_sources, seed = request
    opened: list[Any] = []
    sys.addaudithook(lambda event, args: opened.append(args[:2]) if event == "open" else None)
    sys.meta_path.insert(0, _RecordedFinder(records, uses_recorded_sources))
    set_global_seed(seed)
    for name in records:
        import_module(name)
    imported_at = min(timestamp for _, _, timestamp in records.values())
    read = {Path(name) for name, mode in opened if isinstance(name, str | Path) and mode == "r"}
    for path in (path.absolute() for path in read if path.suffix not in (".py", ".pyc")):
        is_data = path.is_file() and path.stat().st_size and not is_library(path)
        if is_data and path.stat().st_mtime_ns > imported_at:
            return None
    return _flatten_modules(records)


def _request_state(
    pool: Pool, records: ImportRecords, uses_recorded_sources: bool, seed: int
) -> State | None:
    """Return the state from a worker, or None if the import fails. The fit reports that error."""
    request = records, uses_recorded_sources, seed
    task = Task(function=f"{__name__}:import_and_flatten", request=request)
    state: State | None = pool.run_task(task).value
    return state


def _find_modified_paths(
    state: State, records: ImportRecords, request_state: Callable[[bool, int], State | None]
) -> set[StatePath]:
    if (expected := request_state(True, 0)) is None:
        return set()
    trees = {name: ast.parse(source) for name, (_, source, _) in records.items()}
    caches = {name for tree in trees.values() for name in _find_cache_names(tree)}
    volatile_names = {name for tree in trees.values() for name in _find_volatile_names(tree)}
    modified = set()
    for path in states.find_differences(state, expected):
        is_cached = states.is_unset(expected, path) and not caches.isdisjoint(path[1:])
        # A decorator in a module that the method does not import may have added to a registry.
        is_registered = path[-1][0] == "[" and state.get(path, "").startswith("definition ")
        is_new_child = path not in expected and path[:-1] not in expected and len(path) > 2
        is_new_entry = is_registered and path not in expected and "__main__" not in state[path]
        if not (is_cached or is_new_child or is_new_entry) and volatile_names.isdisjoint(path[1:]):
            modified.add(path)
    # An automatic reloader may have applied an edit without a new import.
    if modified and (current := request_state(False, 0)) is not None:
        modified &= states.find_differences(state, current)
    for seed in range(1, _REPEAT_COUNT + 1):
        if modified and (repeated := request_state(True, seed)) is not None:
            modified -= states.find_differences(expected, repeated)
    return modified


def _flatten_modules(records: ImportRecords) -> State:
    return {
        (name, *path): text
        for name in records
        for path, text in states.flatten_attributes(sys.modules[name], records).items()
    }


def _find_cache_names(tree: ast.Module) -> Iterator[str]:
    """Yield names that a function accumulates into, or both reads and writes, unlike a setter."""
    for function in ast.walk(tree):
        if isinstance(function, ast.FunctionDef) and function.name != "__init__":
            nodes = list(ast.walk(function))
            use_counts = Counter(map(_get_name, nodes))
            global_names = {name for n in nodes if isinstance(n, ast.Global) for name in n.names}
            for node in nodes:
                match node:
                    case ast.AugAssign(target=ast.Subscript(value=target) | target):
                        yield _get_name(target)
                    case ast.Attribute(value=target, attr="append" | "add" | "setdefault"):
                        yield _get_name(target)
                    case ast.Subscript(target, ctx=ast.Store()) | (
                        ast.Attribute(ctx=ast.Store()) as target
                    ) if use_counts[_get_name(target)] > 1:
                        yield _get_name(target)
                    case ast.Name(name, ast.Store()) if name in global_names:
                        yield from [name] * (use_counts[name] > 1)


def _find_volatile_names(tree: ast.AST) -> set[str]:
    """Return the names that are assigned at import from a call such as `time.strftime`."""
    names: set[str] = set()
    for statement in ast.iter_child_nodes(tree):
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            nodes = list(ast.walk(statement))
            called = (_get_name(node.func) for node in nodes if isinstance(node, ast.Call))
            if any(map(_VOLATILE_FUNCTION.fullmatch, called)) or names & {*map(_get_name, nodes)}:
                variables = (node for node in nodes if isinstance(node, ast.Name))
                names |= {node.id for node in variables if isinstance(node.ctx, ast.Store)}
        elif not isinstance(statement, ast.FunctionDef):
            names |= _find_volatile_names(statement)
    return names


def _get_name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


class _RecordedFinder:
    """Finds the caller's modules at their recorded paths, and bypasses cached bytecode."""

    def __init__(self, records: ImportRecords, uses_recorded_sources: bool) -> None:
        self._records, self._uses_recorded_sources = records, uses_recorded_sources

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in self._records:
            return None
        path, recorded_source, _timestamp = self._records[name]
        source = recorded_source if self._uses_recorded_sources else Path(path).read_bytes()

        class Loader(SourceFileLoader):
            def get_code(self, fullname: str) -> CodeType:
                return compile(source, path, "exec")

        return spec_from_file_location(name, path, loader=Loader(name, path))
