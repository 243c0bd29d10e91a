"""MultiDMF."""

from mvbench_baselines.multidmf.method import MultiDMF as MultiDMF
