"""The entry point of `python -m mvbench`."""

from mvbench.cli.main import run

run()
