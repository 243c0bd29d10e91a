"""MVCF."""

from mvbench_baselines.mvcf.method import MVCF as MVCF
