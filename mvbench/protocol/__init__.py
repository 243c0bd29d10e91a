"""The rules of comparison: plans, the fitting of one run, and metrics."""
