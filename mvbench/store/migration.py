"""Migrates records of earlier formats to the current format."""

from msgspec.structs import replace

from mvbench.registry.discovery import get_registry
from mvbench.settings import ParsedName
from mvbench.store.names import has_rate
from mvbench.store.record import FORMAT_VERSION, Purpose, Run


def migrate_run(run: Run) -> Run:
    """Return `run` in the current format. Raise `ValueError` if its format is unknown."""
    if run.format == 1:
        run = replace(run, format=2, purpose=_infer_purpose(run))
    if run.format == 2:
        # The defaults of `revision` and `mask_per_seed` are what these records meant.
        run = replace(run, format=3)
    if run.format != FORMAT_VERSION:
        raise ValueError(f"the record's format is {run.format}, and needs a newer mvbench")
    return run


def _infer_purpose(run: Run) -> Purpose:
    """Infer the purpose, which format 1 did not store, from the method's and dataset's names."""
    method, methods = ParsedName.parse(run.method), get_registry().methods
    if has_rate(run.dataset):
        return "rate"
    if (spec := methods.get(method.name)) is None:
        return "comparison"
    best_view_specs = (other for other in methods.values() if other.best_view_by_labels)
    if "view" in method.settings and any(other.target == spec.target for other in best_view_specs):
        return "single-view"
    selects_views = not ParsedName.parse(run.dataset).settings.get("views", "0").isdecimal()
    has_view_study = any(study.leading_views for study in spec.studies)
    return "study" if selects_views and has_view_study else "comparison"
