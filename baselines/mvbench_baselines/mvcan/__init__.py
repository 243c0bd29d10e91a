"""MVCAN."""

from mvbench_baselines.mvcan.method import MVCAN as MVCAN
