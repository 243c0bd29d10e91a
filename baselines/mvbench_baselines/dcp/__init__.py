"""DCP."""

from mvbench_baselines.dcp.method import DCP as DCP
