"""Normalisation and matching of sample ids, and detection of ids that match only in part."""

import re
import string
import unicodedata
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count, repeat, takewhile
from operator import eq

import numpy as np

from mvbench.data.matrix import Array
from mvbench.data.readers.source_table import to_text_array
from mvbench.errors import InputError

EXACT_MATCH = "exact"
_TRUNCATION_PATTERN = re.compile(r"(first|last)-([1-9]\d*)-(chars|fields)")
_SEPARATORS = str.maketrans(dict.fromkeys(f"{string.punctuation} \t–—‐", "-"))
# Leading zeros of a number, and the X that R prepends to a name that starts with a digit.
_PADDING = re.compile(r"\n(?:x?0+(?=\d+\n)|x(?=\d))")
_PROBE_IDS = 20
_SAMPLED_IDS = 500


def factorise_values(cells: Array) -> tuple[Array, Array]:
    """Return an integer code for each of `cells` by first appearance, and the distinct values."""
    values = cells.tolist()
    codes = dict(zip(dict.fromkeys(values), count()))
    return np.fromiter(map(codes.__getitem__, values), int, len(values)), to_text_array(codes)


def find_indices(query_ids: list[str], ids: list[str]) -> Array:
    """Return the index in `ids` of each of `query_ids`, or -1 where it is absent."""
    index_by_id = dict(zip(ids, count()))
    return np.fromiter(map(index_by_id.get, query_ids, repeat(-1)), int, len(query_ids))


def is_counter(ids: Array) -> bool:
    """Return whether `ids` are consecutive row numbers from 0 or 1."""
    return len(ids) > 2 and any(
        all(text == str(number) for number, text in enumerate(ids, start)) for start in (0, 1)
    )


def normalise_ids(ids: Array) -> list[str]:
    """Normalise the case, punctuation and padding of `ids`: `TCGA.A1` to `tcga-a1`, 007 to 7."""
    # Processing one joined string is many times faster than a loop over the ids.
    text = "\n".join(["", *ids.tolist(), ""])
    if text.count("\n") != len(ids) + 1:
        return list(ids)
    text = unicodedata.normalize("NFKC", text).casefold().replace(".0\n", "\n")
    return _PADDING.sub("\n", text.translate(_SEPARATORS)).split("\n")[1:-1]


def compute_overlap(a: Array, b: Array) -> float:
    """Return the fraction of the shorter array's ids, subsampled if long, that are in the other."""
    shorter, longer = sorted([a, b], key=len)
    shorter = shorter[:: (step := len(shorter) // _SAMPLED_IDS + 1)]
    if np.array_equal(shorter, longer[::step]) or not set(shorter).difference(longer.tolist()):
        return 1
    probe_ids = set(normalise_ids(shorter))
    return len(probe_ids.intersection(normalise_ids(longer))) / len(probe_ids)


def have_common_ids(a: Array | None, b: Array | None) -> bool:
    return a is not None and b is not None and compute_overlap(a, b) > 0.5


def make_match_keys(id_arrays: Sequence[Array], match: str) -> list[list[str]]:
    """Return the keys by which each of `id_arrays` is compared under the setting `match`.

    By default they are the normalised ids, unless that would merge two ids of one array.
    """
    exact = [ids.tolist() for ids in id_arrays]
    if match == EXACT_MATCH or (not match and all(set(ids) == set(exact[0]) for ids in exact[1:])):
        return exact
    if match:
        return [list(map(_make_truncator(match), normalise_ids(ids))) for ids in id_arrays]
    # Ids that are identical in all arrays are not normalised, so only the others can collide.
    shared = set(exact[0]).intersection(*exact[1:])
    normalised = []
    for ids in id_arrays:
        pairs = zip(ids, normalise_ids(ids), strict=True)
        normalised.append([raw_id if raw_id in shared else key for raw_id, key in pairs])
    has_collision = any(len(set(a)) < len(set(b)) for a, b in zip(normalised, exact, strict=True))
    return exact if has_collision else normalised


def _make_truncator(match: str) -> Callable[[str], str]:
    if (parsed := _TRUNCATION_PATTERN.fullmatch(match)) is None:
        raise InputError(
            f"Invalid value '{match}' for 'match'. Expected {EXACT_MATCH}, or a value such as "
            "first-12-chars, first-3-fields or last-2-fields."
        )
    size = int(parsed[2])
    span = slice(size) if parsed[1] == "first" else slice(-size, None)
    return (lambda x: x[span]) if parsed[3] == "chars" else lambda x: "-".join(x.split("-")[span])


def find_partial_match(a: Array, b: Array, match: str = "") -> tuple[str, str, list[str]] | None:
    """Detect that most unmatched ids of `a` and `b` differ only in a prefix or a suffix.

    Return an example id from each array and the values of `match` that join them, or None.
    """
    if match == EXACT_MATCH:
        return None
    keys_a, keys_b = make_match_keys([a, b], match)
    only_a, only_b = set(keys_a) - set(keys_b), set(keys_b) - set(keys_a)
    if not only_a or not only_b:
        return None
    normalised = [normalise_ids(a), normalise_ids(b)]
    # The original spelling of each unmatched id, by its normalised form.
    left = {normalised[0][i]: a[i] for i, key in enumerate(keys_a) if key in only_a}
    right = {normalised[1][i]: b[i] for i, key in enumerate(keys_b) if key in only_b}
    pairs: dict[str, list[tuple[str, str]]] = {}
    for setting in _suggest_truncations(list(left), list(right)):
        truncate = _make_truncator(setting)
        # Ids with the same truncation, such as replicates, count as one pair.
        left_ids, right_ids = (
            {truncate(t): ids[t] for t in ids if not _is_cut_mid_number(t, truncate(t))}
            for ids in (left, right)
        )
        shared = [key for key in left_ids if key in right_ids]
        is_majority = 2 * len(shared) >= min(len(left), len(right))
        if is_majority and not _is_group_key(shared, normalised, truncate):
            pairs[setting] = [(left_ids[key], right_ids[key]) for key in shared]
    settings = sorted(pairs, key=lambda setting: (-len(pairs[setting]), setting.endswith("chars")))
    return (*pairs[settings[0]][0], settings) if settings else None


def _suggest_truncations(left: list[str], right: list[str]) -> list[str]:
    """Return candidate values of `match` from common prefixes and suffixes of sorted neighbours."""
    votes: Counter[str] = Counter()
    for end, step in (("first", 1), ("last", -1)):
        sorted_ids = sorted(text[::step] for text in right)
        for text in (text[::step] for text in left[:: len(left) // _PROBE_IDS + 1]):
            index = bisect(sorted_ids, text)
            neighbours = sorted_ids[max(index - 1, 0) : index + 1]
            nearest = max(neighbours, key=partial(_count_common_prefix, text))
            if n_fields := _count_common_prefix(text.split("-"), nearest.split("-")):
                votes[f"{end}-{n_fields}-fields"] += 1
            n_chars = _count_common_prefix(text, nearest)
            if end == "first" and 2 * n_chars > min(len(text), len(nearest)):
                votes[f"first-{n_chars}-chars"] += 1
    return [setting for setting, _ in votes.most_common(4)]


def _count_common_prefix(a: Sequence[str], b: Sequence[str]) -> int:
    return len(list(takewhile(bool, map(eq, a, b, strict=False))))


def _is_cut_mid_number(text: str, prefix: str) -> bool:
    boundary = text[len(prefix) - 1 : len(prefix) + 1]
    return text != prefix and text.startswith(prefix) and boundary.isdecimal()


def _is_group_key(
    shared: list[str], id_arrays: list[list[str]], truncate: Callable[[str], str]
) -> bool:
    """Return whether the truncated ids `shared` identify groups, such as sites, and not samples."""
    sizes = [Counter(map(truncate, ids)) for ids in id_arrays]
    return 2 * sum(all(size[key] == 1 for size in sizes) for key in shared) <= len(shared)
