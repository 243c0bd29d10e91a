"""SUMVC."""

from mvbench_baselines.sumvc.method import SUMVC as SUMVC
