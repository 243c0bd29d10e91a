"""GUMRL."""

from mvbench_baselines.gumrl.method import GUMRL as GUMRL
