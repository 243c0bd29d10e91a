"""DGF and SGF."""

from mvbench_baselines.graph_fusion.method import DGF as DGF
from mvbench_baselines.graph_fusion.method import SGF as SGF
