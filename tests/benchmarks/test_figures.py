"""What `--figures` adds to a comparison of two fits, from a cold start."""

import sys

import pytest


@pytest.mark.parametrize("methods", ["autofuse,cca", "melmoe,mscib"])
def test_figures_overhead(process_timer, benchmark, methods):
    command = [sys.executable, "-m", "mvbench", "compare", "--methods", methods, "--seeds", "1"]
    command += ["--datasets", "handwritten-2v"]
    base_seconds = process_timer([*command, "--out", "plain"], "plain_", main=False)
    figures_seconds = process_timer([*command, "--out", "drawn", "--figures", "figures"])
    benchmark.extra_info["ratio"] = figures_seconds / base_seconds
