"""Co-Cent and Co-Pair."""

from mvbench_baselines.coregularised.method import CoCent as CoCent
from mvbench_baselines.coregularised.method import CoPair as CoPair
