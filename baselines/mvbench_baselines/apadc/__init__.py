"""APADC."""

from mvbench_baselines.apadc.method import APADC as APADC
