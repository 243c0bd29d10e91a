import subprocess
import threading
import time
from contextlib import suppress

import psutil
import pytest

EXTRA_INFO = pytest.StashKey[list[tuple[str, dict]]]()


@pytest.fixture(autouse=True)
def _all_cores(monkeypatch):
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT")


@pytest.fixture
def benchmark(benchmark, request):
    """pytest-benchmark's fixture, with its `extra_info` stored for the terminal summary."""
    yield benchmark
    if benchmark.extra_info:
        entry = (request.node.name, benchmark.extra_info)
        request.config.stash.setdefault(EXTRA_INFO, []).append(entry)


@pytest.fixture
def process_timer(benchmark):
    """Times one command from a cold start, and samples the memory of it and its workers."""

    def time_command(command, name="", main=True):
        def run_command():
            start_time, stop_event, rss_samples = time.perf_counter(), threading.Event(), [0]
            child = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)

            def sample_memory():
                while not stop_event.wait(0.2):
                    with suppress(psutil.Error):
                        tree = [child, *child.children(recursive=True)]
                        rss_samples.append(sum(member.memory_info().rss for member in tree))

            threading.Thread(target=sample_memory).start()
            child.communicate()
            stop_event.set()
            assert child.returncode == 0
            benchmark.extra_info[f"{name}wall_seconds"] = time.perf_counter() - start_time
            benchmark.extra_info[f"{name}peak_memory_mb"] = (
                max(rss_samples) / 1e6 or "too brief to sample"
            )
            return benchmark.extra_info[f"{name}wall_seconds"]

        return benchmark.pedantic(run_command) if main else run_command()

    return time_command


def pytest_terminal_summary(terminalreporter, config):
    """pytest-benchmark's table shows only wall time; the other figures follow it."""
    for name, extra_info in config.stash.get(EXTRA_INFO, []):
        terminalreporter.write_line(name, bold=True)
        for key, value in extra_info.items():
            text = f"{value:.4g}" if isinstance(value, float) else value
            terminalreporter.write_line(f"    {key}: {text}")
