"""CMIB."""

from mvbench_baselines.cmib.method import CMIB as CMIB
