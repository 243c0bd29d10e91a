"""Loader for `catalogue.toml`. It imports only the standard library, to keep startup fast."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def load_catalogue() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text(encoding="utf-8"))
