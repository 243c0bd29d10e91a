"""CCA."""

from mvbench_baselines.cca.method import CCA as CCA
