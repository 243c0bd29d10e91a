"""CANDY."""

from mvbench_baselines.candy.method import CANDY as CANDY
