"""SNF."""

from mvbench_baselines.snf.method import SNF as SNF
