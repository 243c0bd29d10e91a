"""AE2-Nets."""

from mvbench_baselines.ae2_nets.method import AE2Nets as AE2Nets
