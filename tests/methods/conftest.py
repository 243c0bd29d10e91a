import numpy as np
import pytest
import torch

pytest.register_assert_rewrite("tests.support.methods")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def torch_seed():
    torch.manual_seed(0)
