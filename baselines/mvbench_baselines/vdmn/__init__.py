"""VDMN."""

from mvbench_baselines.vdmn.method import VDMN as VDMN
