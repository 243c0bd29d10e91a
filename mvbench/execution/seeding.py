"""Seeds the global generators, for a method that draws from them."""

import random
import sys

import numpy as np

from mvbench.execution.tracing import Tracer


def set_global_seed(seed: int, tracer: Tracer | None = None) -> None:
    """Seed `random`, NumPy and torch. With a `tracer`, a later import of torch is seeded too."""

    def seed_torch() -> None:
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)
        if tracer:
            tracer.on_library_import = (lambda: None) if torch else seed_torch

    random.seed(seed)
    np.random.seed(seed)
    seed_torch()
