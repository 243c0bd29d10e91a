import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from mvbench import DataUnavailable, InputError
from mvbench.data.cache import load_cached_arrays
from mvbench.data.download import RemoteFile

CONTENT = bytes(range(256)) * 1000
RESPONSES = {
    "/valid": (200, CONTENT, len(CONTENT)),
    "/interrupted": (200, CONTENT[:100_000], len(CONTENT)),
    "/altered": (200, CONTENT[::-1], len(CONTENT)),
    "/longer": (200, CONTENT * 2, 2 * len(CONTENT)),
    "/rate-limited": (429, b"", 0),
    "/unavailable": (503, b"", 0),
    "/not-found": (404, b"", 0),
}
OK_STATUS = b"HTTP/1.1 200 OK\r\n"
TRANSIENT_ERRORS = {
    "status 503": b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\n",
    "no response": b"",
    "truncated body": OK_STATUS + b"Content-Length: 256000\r\n\r\n" + CONTENT[:100_000],
    "truncated chunk": OK_STATUS + b"Transfer-Encoding: chunked\r\n\r\nffff\r\n" + CONTENT[:99],
    "truncated body without length": OK_STATUS + b"\r\n" + CONTENT[:100_000],
}
CACHE_PATH = Path("cache/set/data.bin")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.request_count += 1
        if self.path == "/redirect":
            self.send_response(302)
            self.send_header("Location", "/valid")
            self.end_headers()
            return
        if self.server.errors:
            self.wfile.write(self.server.errors.pop())
            if self.server.stalls:
                self.rfile.read()  # Blocks until the client times out and disconnects.
            return
        status, body, content_length = RESPONSES[self.path]
        if self.path == "/rate-limited" and self.server.request_count > 2:
            status, body, content_length = RESPONSES["/valid"]
        self.send_response(status)
        self.send_header("Retry-After", "7")
        self.send_header("Content-Length", content_length)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("MVBENCH_CACHE", "cache")
    monkeypatch.setenv("MVBENCH_DATA", "local")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("MVBENCH_OFFLINE")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http_server:
        http_server.request_count, http_server.errors, http_server.stalls = 0, [], False
        threading.Thread(target=http_server.serve_forever, args=[0.01], daemon=True).start()
        yield http_server
        http_server.shutdown()


@pytest.fixture
def retry_delays(monkeypatch):
    delays = []
    monkeypatch.setattr("time.sleep", delays.append)
    return delays


def make_remote_file(server, path="/valid"):
    url = f"http://127.0.0.1:{server.server_port}{path}"
    checksum = hashlib.sha256(CONTENT).hexdigest()
    return RemoteFile(name="set/data.bin", url=url, size=len(CONTENT), sha256=checksum)


def test_concurrent_fetches_download_once(server, capsys):
    with ThreadPoolExecutor(4) as pool:
        remote_files = [make_remote_file(server) for _ in range(4)]
        contents = list(pool.map(lambda file: file.fetch_file().read_bytes(), remote_files))
    assert contents == [CONTENT] * 4
    assert server.request_count == 1
    output = capsys.readouterr()
    assert not output.out
    assert "Downloading set/data.bin" in output.err


def test_retries_follow_retry_after_and_are_bounded(server, monkeypatch):
    delays = []
    monkeypatch.setattr("urllib3.util.retry.time.sleep", delays.append)
    assert make_remote_file(server, "/rate-limited").fetch_file().read_bytes() == CONTENT
    assert delays == [7, 7]
    CACHE_PATH.unlink()
    with pytest.raises(DataUnavailable, match="HTTP status 503"):
        make_remote_file(server, "/unavailable").fetch_file()
    assert server.request_count == 3 + 5


@pytest.mark.parametrize("error", TRANSIENT_ERRORS)
@pytest.mark.parametrize("path", ["/valid", "/redirect"])
def test_a_transient_error_is_retried(error, path, server, retry_delays):
    server.errors = [TRANSIENT_ERRORS[error]] * 2
    assert make_remote_file(server, path).fetch_file().read_bytes() == CONTENT
    assert not server.errors


def test_a_read_timeout_in_the_body_is_retried(server, retry_delays, monkeypatch):
    monkeypatch.setattr("mvbench.data.download.DOWNLOAD_TIMEOUT_SECONDS", 0.5)
    server.errors, server.stalls = [TRANSIENT_ERRORS["truncated body"]], True
    assert make_remote_file(server).fetch_file().read_bytes() == CONTENT
    assert not server.errors


def test_retries_of_a_truncated_body_back_off_and_are_bounded(server, retry_delays):
    with pytest.raises(DataUnavailable, match=r"5 attempts ended after [\d,]+ of 256,000 bytes"):
        make_remote_file(server, "/interrupted").fetch_file()
    assert server.request_count == 5
    assert retry_delays == [0.5, 1, 2, 4]


@pytest.mark.parametrize("path", ["/altered", "/longer", "/not-found"])
def test_a_permanent_error_is_not_retried(path, server):
    with pytest.raises(DataUnavailable, match=r"wrong checksum|HTTP status 404"):
        make_remote_file(server, path).fetch_file()
    assert server.request_count == 1


@pytest.mark.parametrize("path", ["/interrupted", "/altered", "/longer", "/not-found"])
def test_failed_download_leaves_no_file(path, server, retry_delays):
    with pytest.raises(DataUnavailable) as error:
        make_remote_file(server, path).fetch_file()
    assert make_remote_file(server, path).url in str(error.value)
    assert str(CACHE_PATH) in str(error.value)
    assert not [file for file in CACHE_PATH.parent.iterdir() if file.suffix != ".lock"]
    assert make_remote_file(server).fetch_file().read_bytes() == CONTENT


def test_corrupt_cache_file_is_downloaded_again(server):
    make_remote_file(server).fetch_file().write_bytes(CONTENT[::-1])
    Path(f"{CACHE_PATH}.part").write_text("left by a killed process")
    assert make_remote_file(server).fetch_file().read_bytes() == CONTENT
    assert not Path(f"{CACHE_PATH}.part").exists()


def test_data_directory_has_priority_and_is_verified(server):
    local_path = Path("local/set/data.bin")
    local_path.parent.mkdir(parents=True)
    local_path.write_bytes(CONTENT)
    assert make_remote_file(server).fetch_file() == local_path
    local_path.write_bytes(CONTENT[::-1])
    with pytest.raises(InputError, match="checksum"):
        make_remote_file(server).fetch_file()
    assert server.request_count == 0


def test_offline(server, monkeypatch):
    monkeypatch.setenv("MVBENCH_OFFLINE", "1")
    with pytest.raises(DataUnavailable, match="MVBENCH_OFFLINE"):
        make_remote_file(server).fetch_file()
    assert server.request_count == 0


def test_derived_arrays_are_cached_and_rebuilt_if_corrupt(monkeypatch):
    monkeypatch.setenv("MVBENCH_CACHE", "cache")
    builds = []

    def build_arrays():
        builds.append(1)
        return {"values": np.arange(500)}

    for _ in range(2):
        assert load_cached_arrays("key", build_arrays)["values"][499] == 499
    assert len(builds) == 1
    cache_path = Path("cache/derived/key.npz")
    cache_path.write_bytes(cache_path.read_bytes()[:-900])
    assert load_cached_arrays("key", build_arrays)["values"][499] == 499
    assert len(builds) == 2
