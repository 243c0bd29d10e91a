"""CUMRL."""

from mvbench_baselines.cumrl.method import CUMRL as CUMRL
