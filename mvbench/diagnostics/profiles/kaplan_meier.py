"""Each cluster's survival curve, by the product-limit estimate of Kaplan and Meier."""

import numpy as np
import pandas as pd

from mvbench.data.matrix import Array
from mvbench.data.survival import Survival


def compute_survival_curves(survival: Survival, labels: Array) -> pd.DataFrame:
    """Return one row for each cluster and each of its event or censoring times."""
    samples = pd.DataFrame({"cluster": labels, "time": survival.time, "events": survival.event * 1})
    samples["censored"] = 1 - survival.event
    steps = samples.dropna().groupby(["cluster", "time"]).sum()
    steps["at_risk"] = (steps["events"] + steps["censored"])[::-1].groupby("cluster").cumsum()
    steps["survival"] = (1 - steps["events"] / steps["at_risk"]).groupby("cluster").cumprod()
    return steps.reset_index()


def summarise_follow_up(curves: pd.DataFrame) -> pd.DataFrame:
    """Return each cluster's count of followed samples, event count and median survival time."""
    past_median = curves["time"].where(curves["survival"] <= 0.5 + np.finfo(np.float32).eps)
    groups = curves.assign(past_median=past_median).groupby("cluster")
    return groups.agg(
        followed=("at_risk", "first"), events=("events", "sum"), median=("past_median", "min")
    )
