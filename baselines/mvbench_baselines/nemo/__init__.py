"""NEMO."""

from mvbench_baselines.nemo.method import NEMO as NEMO
