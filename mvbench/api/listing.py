"""`mvbench.list`, which lists the installed methods, datasets and suites."""

import builtins
from typing import Any

from mvbench.errors import make_lookup_error
from mvbench.registry.discovery import get_registry
from mvbench.registry.specs import DatasetSpec, MethodSpec, Suite

KINDS = ("methods", "datasets", "suites")


def list(kind: str | None = None) -> builtins.list[dict[str, Any]]:
    """List the installed methods, datasets and suites.

    Parameters
    ----------
    kind : {"methods", "datasets", "suites"}, optional
        The kind to list. By default, all three.

    Returns
    -------
    list of dict
        Each has a `name`, a `kind` and a `summary`. A method also has its `family`, the `year` of
        its paper, whether it supports `missing_views`, and `max_samples`. A dataset has its numbers
        of `samples`, `classes` and `views`, each None if not fixed. A suite has its `datasets`.

    Raises
    ------
    InputError
        If `kind` is unknown.

    Examples
    --------
    >>> "cca" in [method["name"] for method in mvbench.list("methods")]
    True
    """
    if kind is not None and kind not in KINDS:
        raise make_lookup_error("kind", kind, KINDS)
    return [
        {"name": spec.name, "kind": index.kind, "summary": spec.summary} | _get_extra_fields(spec)
        for index in (getattr(get_registry(), name) for name in ([kind] if kind else KINDS))
        for spec in index.values()
    ]


def _get_extra_fields(spec: MethodSpec | DatasetSpec | Suite) -> dict[str, Any]:
    if isinstance(spec, MethodSpec):
        return {
            "family": spec.family,
            "year": spec.citation and spec.citation.year,
            "missing_views": spec.missing_views,
            "max_samples": spec.max_samples,
        }
    if isinstance(spec, Suite):
        return {"datasets": spec.datasets}
    return {"samples": spec.samples, "classes": spec.classes, "views": spec.views}
