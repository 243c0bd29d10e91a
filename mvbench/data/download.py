"""Local lookup and download of files, with SHA-256 verification."""

import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from mvbench.data.cache import get_cache_directory, lock_file
from mvbench.errors import DataUnavailable, InputError
from mvbench.files import write_atomically

DOWNLOAD_TIMEOUT_SECONDS = 10
_MAX_RETRIES = 4
_BACKOFF_SECONDS = 0.5
_MAX_RETRY_AFTER_SECONDS = 120


@dataclass(frozen=True, kw_only=True)
class RemoteFile:
    """A downloadable file with a pinned size and checksum.

    Parameters
    ----------
    name : str
        Its path relative to the `MVBENCH_DATA` directory and to the cache directory.
    url : str
        The URL to download it from.
    size : int
        Its size in bytes.
    sha256 : str
        Its SHA-256 checksum, in hexadecimal.
    """

    name: str
    url: str
    size: int
    sha256: str

    def fetch_file(self) -> Path:
        """Return the path of a verified local copy, downloading the file if necessary.

        Returns
        -------
        Path
            The copy in the `MVBENCH_DATA` directory if there is one, or else the one in the cache.

        Raises
        ------
        InputError
            If the copy in `MVBENCH_DATA` has the wrong checksum.
        DataUnavailable
            If there is no valid copy, and the download fails or `MVBENCH_OFFLINE` is set.
        """
        data_directory = os.environ.get("MVBENCH_DATA", "")
        local_path = Path(data_directory).expanduser() / self.name
        if data_directory and local_path.exists():
            if not self._is_valid_copy(local_path):
                raise InputError(
                    f"{local_path} is corrupt or a different file: expected the SHA-256 checksum "
                    f"{self.sha256}. Remove it, or replace it with {self.url}"
                )
            return local_path
        cache_path = get_cache_directory() / self.name
        if self._is_valid_copy(cache_path):
            return cache_path
        if os.environ.get("MVBENCH_OFFLINE", "") not in ("", "0"):
            raise self._make_unavailable_error(cache_path, "MVBENCH_OFFLINE is set")
        try:
            with lock_file(cache_path):
                if not self._is_valid_copy(cache_path):
                    with write_atomically(cache_path) as file:
                        self._download_file(file)
        except OSError as error:
            reason = error.strerror or type(error).__name__
            raise self._make_unavailable_error(cache_path, reason) from None
        return cache_path

    def _is_valid_copy(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256

    def _download_file(self, file: BinaryIO) -> None:
        """Download into `file`, restarting a truncated body, which urllib3 does not retry."""
        for attempt in range(_MAX_RETRIES + 1):
            if attempt:
                time.sleep(_BACKOFF_SECONDS * 2 ** (attempt - 1))
            file.seek(0)
            file.truncate()
            self._receive_body(file)
            if file.tell() >= self.size:
                break
        else:
            received = f"{file.tell():,} of {self.size:,} bytes"
            raise OSError(0, f"the last of {_MAX_RETRIES + 1} attempts ended after {received}")
        file.flush()
        if not self._is_valid_copy(Path(file.name)):
            raise OSError(0, "the downloaded file has the wrong checksum")

    def _receive_body(self, file: BinaryIO) -> None:
        """Write the response body to `file`, up to the point where the connection drops."""
        import requests
        from requests.adapters import HTTPAdapter
        from requests.exceptions import ChunkedEncodingError
        from rich.console import Console
        from rich.progress import DownloadColumn, Progress
        from urllib3.util import Retry

        columns = (*Progress.get_default_columns(), DownloadColumn())
        # `Retry` honours a `Retry-After` header, up to `retry_after_max` seconds.
        retry = Retry(
            total=_MAX_RETRIES,
            connect=1,
            status_forcelist=(429, 500, 502, 503, 504),
            backoff_factor=_BACKOFF_SECONDS,
            retry_after_max=_MAX_RETRY_AFTER_SECONDS,
            raise_on_status=False,
        )
        session = requests.Session()
        # A redirect can lead to any URL.
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        progress = Progress(*columns, console=Console(stderr=True))
        with (
            session,
            session.get(self.url, stream=True, timeout=DOWNLOAD_TIMEOUT_SECONDS) as response,
        ):
            if not response.ok:
                raise OSError(0, f"the server returned HTTP status {response.status_code}")
            with progress, suppress(requests.ConnectionError, ChunkedEncodingError):
                task = progress.add_task(f"Downloading {self.name}", total=self.size)
                for chunk in response.iter_content(2**16):
                    progress.advance(task, file.write(chunk))
                    if file.tell() > self.size:
                        break

    def _make_unavailable_error(self, cache_path: Path, reason: str) -> DataUnavailable:
        state = "has the wrong checksum" if cache_path.exists() else "is not on this machine"
        return DataUnavailable(
            f"{self.name} {state} and was not downloaded ({reason}). Get it from {self.url} "
            f"and save it as {cache_path}, or as {self.name} in the MVBENCH_DATA directory."
        )
