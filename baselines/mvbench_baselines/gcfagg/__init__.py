"""GCFAgg."""

from mvbench_baselines.gcfagg.method import GCFAgg as GCFAgg
