"""FastMICE."""

from mvbench_baselines.fastmice.method import FastMICE as FastMICE
