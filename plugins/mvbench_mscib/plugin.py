"""Registers MSCIB from mscib.toml."""

from collections.abc import Callable
from pathlib import Path

from mvbench import MethodSpec, hookimpl, read_method_specs


@hookimpl
def mvbench_register(register: Callable[[MethodSpec], None]) -> None:
    for spec in read_method_specs(Path(__file__).parent):
        register(spec)
