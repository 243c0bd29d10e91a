"""A directory with one file for each run, which tolerates crashes and concurrent writers."""

import hashlib
import shutil
import weakref
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any, Literal
from zipfile import BadZipFile, is_zipfile

import msgspec

from mvbench.files import PathLike, open_output_file
from mvbench.store.keys import GROUP_PREFIX_LENGTH
from mvbench.store.migration import migrate_run
from mvbench.store.record import Run

if TYPE_CHECKING:
    from mvbench.data.matrix import Array

type ArrayKind = Literal["embeddings", "snapshots"]
ARRAY_KINDS: tuple[ArrayKind, ...] = ("embeddings", "snapshots")


def _encode_checksum_field(content: bytes) -> bytes:
    """Return a record's last JSON field, which is a checksum of the preceding `content`."""
    return b',"seal":"%s"}' % hashlib.sha256(content).hexdigest()[:16].encode()


class Store:
    """A results store, as in `Store("mvbench-results").read_runs()`.

    Parameters
    ----------
    path : str, path-like or None
        The store's directory. If None, a temporary directory is deleted with the object.

    Attributes
    ----------
    read_errors : list of str
        One message for each record that the last call of `read_runs` could not read.
    """

    def __init__(self, path: PathLike | None) -> None:
        self.is_temporary = path is None
        self.path = Path(mkdtemp(prefix="mvbench-") if path is None else path)
        if path is None:
            weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
        self.read_errors: list[str] = []
        self._keys: dict[str, set[str]] | None = None

    def read_run(self, key: str, *, verify_checksum: bool = False) -> Run | None:
        """Return the run with `key`, or None if there is none. Raise `ValueError` if it is damaged.

        With `verify_checksum`, any change since it was stored counts as damage.
        """
        path = self.path / "runs" / f"{key}.json"
        try:
            content = path.read_bytes()
            run = migrate_run(msgspec.json.decode(content, type=Run))
            if run.key != key:
                raise ValueError(f"the record's key is '{run.key}'; expected '{key}'")
            if run.status == "ok" and not (run.metrics and run.predicted_labels().size):
                raise ValueError("the record has status 'ok', but no labels or no metrics")
            body = content[: -len(_encode_checksum_field(b""))]
            if verify_checksum and not content.endswith(_encode_checksum_field(body)):
                raise ValueError("the record was edited after it was stored")
        except FileNotFoundError, NotADirectoryError:
            return None
        except (OSError, ValueError, RecursionError) as error:
            raise ValueError(f"{path}: {error}") from None
        return run

    def get_run(self, key: str) -> Run | None:
        """Return the run with `key`, or None if its record is missing, damaged or edited."""
        try:
            return self.read_run(key, verify_checksum=True)
        except ValueError:
            return None

    def read_runs(self) -> list[Run]:
        """Return all readable runs, including superseded ones, and update `read_errors`."""
        runs, self.read_errors = [], []
        for key in self._list_keys():
            try:
                runs.append(self.read_run(key))
            except ValueError as error:
                self.read_errors.append(str(error))
        return [run for run in runs if run]

    def find_keys(self, prefix: str, *, refresh: bool = False) -> list[str]:
        """Return the sorted keys that start with a group's or a request's `prefix`.

        With `refresh`, list the directory again, to include the runs of other writers.
        """
        if self._keys is None or refresh:
            self._keys = defaultdict(set)
            for key in self._list_keys():
                self._keys[key[:GROUP_PREFIX_LENGTH]].add(key)
        group_keys = self._keys[prefix[:GROUP_PREFIX_LENGTH]]
        return sorted(key for key in group_keys if key.startswith(prefix))

    def put_run(self, run: Run) -> None:
        content = msgspec.json.encode(msgspec.structs.replace(run, cached=False))[:-1]
        self._write_file(f"runs/{run.key}.json", content + _encode_checksum_field(content))
        if self._keys is not None:
            self._keys[run.key[:GROUP_PREFIX_LENGTH]].add(run.key)

    def delete_run(self, key: str) -> None:
        for name in (f"runs/{key}.json", f"logs/{key}.log"):
            (self.path / name).unlink(missing_ok=True)

    def get_log_path(self, run: Run) -> Path:
        return self.path / "logs" / f"{run.key}.log"

    def put_log(self, run: Run, text: str) -> None:
        self._write_file(f"logs/{run.key}.log", text.encode())

    def put_arrays(self, run: Run, kind: ArrayKind, arrays: Mapping[str, Array]) -> None:
        import numpy as np

        arrays_by_name: Any = arrays
        with open_output_file(self.path / kind / f"{run.key}.npz") as file:
            np.savez(file, **arrays_by_name)

    def load_arrays(self, run: Run, kind: ArrayKind) -> dict[str, Array] | None:
        """Return the run's arrays of `kind` by name, or None if they are missing or damaged."""
        import numpy as np

        try:
            with (self.path / kind / f"{run.key}.npz").open("rb") as file:
                return dict(np.load(file, allow_pickle=False))
        except OSError, ValueError, EOFError, BadZipFile:
            return None

    def has_arrays(self, run: Run, kind: ArrayKind) -> bool:
        return is_zipfile(self.path / kind / f"{run.key}.npz")

    def load_embeddings(self, run: Run) -> dict[str, Array]:
        return self.load_arrays(run, "embeddings") or {}

    def get_cached[Value](self, key: str, value_type: type[Value]) -> Value | None:
        """Return the value that `set_cached` stored for `key`, or None if it is unreadable."""
        try:
            content = (self.path / "memos" / f"{key}.json").read_bytes()
            return msgspec.json.decode(content, type=value_type)
        except OSError, ValueError:
            return None

    def set_cached(self, key: str, value: Any) -> None:
        self._write_file(f"memos/{key}.json", msgspec.json.encode(value))

    def _write_file(self, name: str, content: bytes) -> None:
        with open_output_file(self.path / name) as file:
            file.write(content)

    def _list_keys(self) -> list[str]:
        # macOS leaves a `._NAME` beside each file that it copies to a non-native file system.
        return sorted(path.stem for path in self.path.glob("runs/[!.]*.json"))
