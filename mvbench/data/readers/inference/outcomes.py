"""Detection of the survival time and event among the metadata columns."""

from collections.abc import Iterable, Mapping

import numpy as np

from mvbench.data.matrix import Array
from mvbench.data.readers.names import make_name_matcher
from mvbench.data.readers.settings import FileSettings
from mvbench.data.readers.source_table import SourceTable
from mvbench.data.readers.tables.cells import format_cell, is_missing
from mvbench.data.survival import Survival
from mvbench.errors import InputError, make_lookup_error

_OTHER_ENDPOINTS = ("dss", "pfs", "pfi", "dfs", "dfi", "rfs", "efs")
_ENDPOINTS = "|".join(["os", "(overall )?surv(ival)?", *_OTHER_ENDPOINTS])
_UNITS = "time|days?|weeks?|months?|years?"
_is_follow_up = make_name_matcher(
    rf"({_ENDPOINTS}|follow ?up|fu) ?({_UNITS})( .*)?|(overall )?survival"
    rf"|({_UNITS}) to (death|event|last (follow ?up|contact))"
)
_is_vital_status = make_name_matcher(rf"({_ENDPOINTS}|vital|fu) ?(status|stat|event|ind|censor\w*)")
_is_time_like = make_name_matcher(rf"{_ENDPOINTS}|({_UNITS}|duration)( (in )?({_UNITS}))?")
_is_event_like = make_name_matcher(rf"{_ENDPOINTS}|event|status|death( event)?|dead|died|deceased")
# In a column with such a name, 1 means censored in some tables and the event in others.
_is_censoring = make_name_matcher(r".*\bcens\w*.*")
_EVENT_CODES = {
    **dict.fromkeys(["1", "true", "yes", "dead", "deceased", "died", "death"], 1.0),
    **dict.fromkeys(["0", "false", "no", "alive", "living", "censored"], 0.0),
}
_UNKNOWN_EVENTS = frozenset(["unknown", "not reported"])
_MAX_CLINICAL_COLUMNS = 50


def find_outcome_columns(names: Iterable[str]) -> list[str]:
    """Return the survival columns in `names`; `status` or `OS` only beside an unambiguous one."""
    names = list(names)
    strong_matches = [name for name in names if _is_follow_up(name) or _is_vital_status(name)]
    return strong_matches + list(filter(is_outcome_like, names)) if strong_matches else []


def is_outcome_like(name: str) -> bool:
    return _is_time_like(name) or _is_event_like(name) or _is_censoring(name)


def is_outcome_table(table: SourceTable) -> bool:
    """Return whether `table` as a whole holds clinical outcomes, and so is not a view."""
    if table.header is None or table.n_columns > _MAX_CLINICAL_COLUMNS:
        return False
    names = [*table.header, *table.texts]
    has_event = any(_is_event_like(name) or _is_censoring(name) for name in names)
    is_pair = len(names) <= 3 and has_event and any(map(_is_time_like, names))
    return is_pair or bool(find_outcome_columns(names))


def find_survival(
    columns: Mapping[str, Array], settings: FileSettings
) -> tuple[Survival | None, dict[str, str]]:
    """Return the survival data in `columns`, and the `time` and `event` settings that select it.

    Overall survival takes precedence over other endpoints.
    """
    if "none" in (settings.time.lower(), settings.event.lower()):
        return None, {}
    for name in filter(None, (settings.time, settings.event)):
        if name not in columns:
            raise make_lookup_error("column", name, columns)
    times = [settings.time] if settings.time else _find_time_columns(columns)
    events = [name for name in columns if _is_vital_status(name) or _is_event_like(name)]
    events = [name for name in events if not _is_censoring(name)]
    for time in sorted(times, key=lambda name: (_get_endpoint(name), not _is_follow_up(name))):
        candidates = [n for n in events if _get_endpoint(n) == _get_endpoint(time) and n != time]
        candidates.sort(key=lambda name: name.lower() == "status")
        for event in [settings.event] if settings.event else candidates:
            flags = _parse_events(columns[event])
            if flags is not None and columns[time].dtype != object:
                # TCGA has days to death for deceased patients, and to last follow-up for others.
                time_columns = [columns[name] for name in times if "to" in name and "to" in time]
                durations = np.fmax.reduce([columns[time], *time_columns]).astype(float)
                durations[np.isnan(flags) | (durations < 0)] = np.nan
                return Survival(durations, np.nan_to_num(flags)), {"time": time, "event": event}
    if settings.time or settings.event:
        raise InputError("Survival needs a numeric `time` column and an `event` column of 1 and 0.")
    return None, {}


def _find_time_columns(columns: Mapping[str, Array]) -> list[str]:
    names = [name for name in columns if _is_follow_up(name) or _is_time_like(name)]
    return [n for n in names if columns[n].dtype != object and _parse_events(columns[n]) is None]


def _get_endpoint(name: str) -> str:
    return name[:3].lower() * (name[:3].lower() in _OTHER_ENDPOINTS)


def _parse_events(values: Array) -> Array | None:
    """Return `values` as 1, 0 or NaN, or None if they are not event indicators.

    The accepted codings are 0 and 1, R's 1 and 2, words, and cBioPortal's `1:DECEASED`.
    """
    tokens = [format_cell(value).lower().partition(":")[0] for value in values.tolist()]
    observed = {t for t in set(tokens) - _UNKNOWN_EVENTS if not is_missing(t) and t[0] != "["}
    codes = {"1": 0.0, "2": 1.0} if observed == {"1", "2"} else _EVENT_CODES
    if observed and observed <= codes.keys():
        return np.array([codes.get(token, np.nan) for token in tokens])
    return None
