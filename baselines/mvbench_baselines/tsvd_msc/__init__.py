"""t-SVD-MSC."""

from mvbench_baselines.tsvd_msc.method import TSVDMSC as TSVDMSC
