"""The plugin hook, which passes each plugin a callback to register its specs with."""

from collections.abc import Callable

import pluggy

from mvbench.registry.specs import DatasetSpec, MethodSpec, Suite

hookspec = pluggy.HookspecMarker("mvbench")
hookimpl = pluggy.HookimplMarker("mvbench")

type Register = Callable[[MethodSpec | DatasetSpec | Suite], None]


@hookspec
def mvbench_register(register: Register) -> None:
    """Call `register` once for each method, dataset and suite that the plugin offers."""
