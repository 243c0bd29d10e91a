"""MFLVC."""

from mvbench_baselines.mflvc.method import MFLVC as MFLVC
