"""ProImp."""

from mvbench_baselines.proimp.method import ProImp as ProImp
