"""DIVIDE."""

from mvbench_baselines.divide.method import DIVIDE as DIVIDE
