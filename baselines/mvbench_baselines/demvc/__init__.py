"""DEMVC."""

from mvbench_baselines.demvc.method import DEMVC as DEMVC
