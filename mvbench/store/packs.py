"""One method's runs in one file of gzipped JSON: scores and predicted labels, no features."""

import gzip
import zlib
from collections.abc import Iterable
from pathlib import Path

import msgspec

from mvbench.errors import InputError
from mvbench.store.migration import migrate_run
from mvbench.store.record import Run

SUFFIX = ".pack.json.gz"
PACK_VERSION = 3
MAX_BYTES = 256 * 2**20


class _PackHeader(msgspec.Struct):
    mvbench_pack: int


class _Pack(_PackHeader):
    runs: list[Run]


def encode_pack(runs: Iterable[Run]) -> bytes:
    """Return `runs` as a pack, without their training history. The output is deterministic."""
    compact = [msgspec.structs.replace(run, history=[], curve=[], cached=False) for run in runs]
    text = msgspec.json.encode(_Pack(PACK_VERSION, compact), order="deterministic")
    if len(text) > MAX_BYTES:
        raise InputError(f"The runs of {compact[0].method} exceed a pack's {MAX_BYTES >> 20} MB.")
    return gzip.compress(text, mtime=0)


def read_pack(path: Path) -> list[Run]:
    try:
        with gzip.open(path) as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"{path} unpacks to more than {MAX_BYTES >> 20} MB.")
        version = msgspec.json.decode(text, type=_PackHeader).mvbench_pack
        if not 1 <= version <= PACK_VERSION:
            raise InputError(f"{path} is a pack of version {version}, which needs a newer mvbench.")
        return list(map(migrate_run, msgspec.json.decode(text, type=_Pack).runs))
    except InputError:
        raise
    except (OSError, EOFError, zlib.error, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a valid pack of results: {error}.") from None
