"""Finds plugins through the `mvbench` entry-point group."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points

import pluggy

from mvbench.errors import InputError
from mvbench.registry import hooks
from mvbench.registry.specs import DatasetSpec, MethodSpec, Suite


class SpecIndex[Spec: (MethodSpec, DatasetSpec, Suite)](Mapping[str, Spec]):
    """Specs by name. Looking up a name that two plugins registered raises `InputError`."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._entries: dict[str, list[tuple[str, Spec]]] = defaultdict(list)

    def add_spec(self, plugin: str, spec: Spec) -> None:
        self._entries[spec.name].append((plugin, spec))

    def __getitem__(self, name: str) -> Spec:
        if name not in self:
            raise KeyError(name)
        entries = self._entries[name]
        if len(entries) > 1:
            plugins = " and ".join(plugin for plugin, _ in entries)
            raise InputError(
                f"The {self.kind} name '{name}' is registered by both {plugins}. "
                "Rename or uninstall one."
            )
        return entries[0][1]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._entries))

    def __len__(self) -> int:
        return len(self._entries)


@dataclass
class Registry:
    methods: SpecIndex[MethodSpec] = field(default_factory=lambda: SpecIndex("method"))
    datasets: SpecIndex[DatasetSpec] = field(default_factory=lambda: SpecIndex("dataset"))
    suites: SpecIndex[Suite] = field(default_factory=lambda: SpecIndex("suite"))
    load_errors: dict[str, str] = field(default_factory=dict)
    """The error of each plugin that failed to load."""
    distributions: dict[str, str] = field(default_factory=dict)

    def load_plugin(self, entry: EntryPoint) -> None:
        """Add all specs of the plugin `entry` or, if it fails, record the error and add none."""
        plugin = f"{entry.value} (package {entry.dist.name})" if entry.dist else entry.value
        if entry.dist:
            self.distributions[entry.module.partition(".")[0]] = entry.dist.name
        specs: list[MethodSpec | DatasetSpec | Suite] = []
        try:
            # One manager for each plugin, because in pluggy one plugin's error aborts the call.
            manager = pluggy.PluginManager("mvbench")
            manager.add_hookspecs(hooks)
            manager.register(entry.load())
            manager.check_pending()
            manager.hook.mvbench_register(register=specs.append)
            if not specs or not all(isinstance(s, MethodSpec | DatasetSpec | Suite) for s in specs):
                raise TypeError(f"expected a MethodSpec, DatasetSpec or Suite, got {specs}")
        except (Exception, SystemExit) as error:
            self.load_errors[plugin] = f"{type(error).__name__}: {error}"
            return
        for spec in specs:
            match spec:
                case MethodSpec():
                    self.methods.add_spec(plugin, spec)
                case DatasetSpec():
                    self.datasets.add_spec(plugin, spec)
                case Suite():
                    self.suites.add_spec(plugin, spec)


@cache
def get_registry() -> Registry:
    """Return the specs of all installed plugins."""
    registry = Registry()
    for entry in entry_points(group="mvbench"):
        registry.load_plugin(entry)
    for plugin, reason in registry.load_errors.items():
        logging.getLogger("mvbench").warning("Left out the broken plugin %s: %s", plugin, reason)
    return registry


def get_distributions() -> dict[str, str]:
    """Return the distribution name of each plugin, by its top-level package."""
    return get_registry().distributions


def is_bundled(package: str) -> bool:
    return get_distributions().get(package) == "mvbench"
