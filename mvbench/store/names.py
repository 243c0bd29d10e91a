"""Parses and sanitises the untrusted names of methods and datasets in results."""

import hashlib
import re

from mvbench.settings import ParsedName, parse_literal

RATE_SETTINGS = ("missing", "noisy_rows", "unaligned")


def get_base_name(text: str) -> str:
    """Return the name in `text` without its settings."""
    return ParsedName.parse(text).name


def make_file_stem(name: str) -> str:
    """Return a stem that is safe in paths and URLs, and unique to `name` even ignoring case."""
    stem = re.sub(r"[^a-z0-9_]+", "-", name.lower())[-60:].strip("-")
    if stem and stem == name:
        return stem
    return f"{stem or 'x'}.{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def has_rate(dataset: str) -> bool:
    """Return whether the name `dataset` sets a fraction of missing, noisy or unaligned rows."""
    settings = ParsedName.parse(dataset).settings
    rates = [parse_literal(settings[name]) for name in RATE_SETTINGS if name in settings]
    return bool(rates) and all(isinstance(rate, int | float) and 0 <= rate <= 1 for rate in rates)
