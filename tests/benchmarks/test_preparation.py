"""The cost of the default preparation, against standardisation as a lower bound."""

import numpy as np
import pytest

from mvbench import Views
from mvbench.toolkit.prepare import prepare

VIEWS = {
    "small": lambda rng: rng.normal(size=(500, 20)),
    "tall": lambda rng: rng.normal(size=(300_000, 32)),
    "long tails": lambda rng: rng.exponential(size=(2500, 1750)),
    "wide counts": lambda rng: rng.poisson(
        np.outer(rng.uniform(1, 9, 300), rng.lognormal(2, 2, 20_000))
    ),
}


@pytest.mark.parametrize("rule", ["auto", "standard"])
@pytest.mark.parametrize("shape", VIEWS)
def test_preparation(shape, rule, benchmark):
    benchmark.group = f"prepare {shape}"
    benchmark(prepare, Views.of([VIEWS[shape](np.random.default_rng(0))]), rule)
