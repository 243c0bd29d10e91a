"""Analysis of runs: grouping, paired differences, statistical tests and published scores."""
