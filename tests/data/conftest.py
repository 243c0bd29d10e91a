import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mvbench import InputError, load_dataset
from mvbench.data.matrix import dense


@pytest.fixture
def expected_data():
    """Two views of 30 samples, and their three classes."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.arange(30) % 3 + 1)
    return rng.normal(size=(30, 4)).round(4), rng.normal(size=(30, 7)).round(4), labels


@pytest.fixture
def frames(expected_data):
    """`expected_data` as the tables `a`, `b` and `labels`, with the ids s0, s1 and so on."""
    a, b, y = expected_data
    tables = {"a": pd.DataFrame(a).add_prefix("f"), "b": pd.DataFrame(b).add_prefix("g")}
    tables["labels"] = pd.DataFrame({"species": np.array(["oak", "ash", "yew tree"])[y - 1]})
    ids = pd.Index([f"s{i}" for i in range(30)], name="id")
    return {name: table.set_axis(ids) for name, table in tables.items()}


@pytest.fixture
def write_tables():
    """A function that writes tables to the directory `d`, as CSV unless a name has a suffix."""

    def write_files(tables, **options):
        Path("d").mkdir(exist_ok=True)
        for name, table in tables.items():
            separator = "\t" if ".tsv" in name or ".txt" in name else ","
            table.to_csv(f"d/{name}{'.csv' * ('.' not in name)}", sep=separator, **options)
        return "d"

    return write_files


@pytest.fixture
def assert_loads(expected_data):
    """A function that asserts that a path loads as `expected_data`, up to the class names."""

    def check_dataset(path, *, labelled=True):
        dataset = load_dataset(str(path))
        assert len(dataset.views) == 2
        for actual, expected in zip(dataset.views, expected_data, strict=False):
            np.testing.assert_allclose(dense(actual), expected, rtol=1e-12)
        assert dataset.views.is_complete
        if labelled:
            label_pairs = set(zip(dataset.labels, expected_data[2], strict=True))
            assert dataset.n_classes == len(label_pairs) == 3
        else:
            assert dataset.labels is None
        return dataset

    return check_dataset


def parse_suggestions(message):
    return re.split(" or ", message.rpartition(" Use ")[2]) if " Use " in message else []


@pytest.fixture
def get_error_message():
    """A function that returns a dataset's `InputError` message, and loads each suggestion in it."""

    def get_message(text):
        with pytest.raises(InputError) as error:
            load_dataset(str(text))
        for suggestion in parse_suggestions(str(error.value)):
            load_dataset(suggestion)
        assert len(str(error.value)) < 800
        return str(error.value)

    return get_message


@pytest.fixture
def get_suggestions(get_error_message):
    """A function that returns the dataset names that a dataset's error message suggests."""
    return lambda text: parse_suggestions(get_error_message(text))
