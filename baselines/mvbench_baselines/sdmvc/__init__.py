"""SDMVC."""

from mvbench_baselines.sdmvc.method import SDMVC as SDMVC
