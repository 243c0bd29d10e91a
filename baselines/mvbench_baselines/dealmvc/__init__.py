"""DealMVC."""

from mvbench_baselines.dealmvc.method import DealMVC as DealMVC
