"""GMC."""

from mvbench_baselines.gmc.method import GMC as GMC
