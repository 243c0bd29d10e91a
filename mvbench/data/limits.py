"""Size limits of a dataset. The readers check them before decompression."""

from mvbench.errors import InputError

MAX_VALUES = 10**9
MAX_BYTES = 8 * 10**9
MAX_SAMPLES = 10**7
MAX_WIDTH = 10**7
MAX_VIEWS = 100
MAX_SHEET_CELLS = 10**8
MAX_ARRAYS = 10**6
MAX_DEPTH = 8


def check_limit(count: int, limit: int, unit: str) -> None:
    """Raise `InputError` if `count` exceeds `limit`. `unit` names what is counted."""
    if count > limit:
        raise InputError(f"The data has {count:,} {unit}, which exceeds the limit of {limit:,}.")
