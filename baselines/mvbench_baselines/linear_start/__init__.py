"""Linear start."""

from mvbench_baselines.linear_start.method import LinearStart as LinearStart
