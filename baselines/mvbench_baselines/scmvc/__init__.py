"""SCMVC."""

from mvbench_baselines.scmvc.method import SCMVC as SCMVC
