"""Registers autofuse."""

from collections.abc import Callable

from mvbench import MethodSpec, hookimpl


@hookimpl
def mvbench_register(register: Callable[[MethodSpec], None]) -> None:
    register(
        MethodSpec(
            name="autofuse",
            title="AutoFuse",
            target="mvbench_autofuse.method:AutoFuse",
            revision=1,
            summary="Fuses the views in several ways and keeps the best, without labels",
            family="ensemble",
            provenance="mvbench's own method, designed on the development suite and made-up data.",
            ours=True,
            missing_views=True,
        )
    )
