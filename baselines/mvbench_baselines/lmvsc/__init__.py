"""LMVSC."""

from mvbench_baselines.lmvsc.method import LMVSC as LMVSC
