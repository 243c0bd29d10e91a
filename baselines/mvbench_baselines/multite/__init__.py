"""MultiTE."""

from mvbench_baselines.multite.method import MultiTE as MultiTE
