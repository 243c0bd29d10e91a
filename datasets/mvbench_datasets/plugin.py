"""Registers the catalogue's datasets and suites."""

from collections.abc import Callable

from mvbench import DatasetSpec, Suite, hookimpl
from mvbench_datasets.catalogue import load_catalogue


@hookimpl
def mvbench_register(register: Callable[[DatasetSpec | Suite], None]) -> None:
    for name, entry in load_catalogue()["datasets"].items():
        target = f"mvbench_datasets.{entry['loader']}"
        sources = [load_catalogue()["files"][file]["url"] for file in entry.get("files", ())]
        spec_fields = {key: entry.get(key) for key in ("summary", "samples", "classes")}
        spec_fields |= {"sources": sources, "views": len(entry.get("views", ())) or None}
        register(DatasetSpec(name=name, target=target, arguments=[name], **spec_fields))
    for name, suite in load_catalogue()["suites"].items():
        register(Suite(name=name, **suite))
