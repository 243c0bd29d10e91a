"""Analyses of one clustering, for `mvbench cluster`: structure tests, stability and markers."""
