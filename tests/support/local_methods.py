"""Writes a method that is not installed, and that reports a `value` which it reads from a file."""

from pathlib import Path

import mvbench

METHOD = """
import json, sys, tomllib
from pathlib import Path
HERE = Path(__file__).parent
{module_code}
class Mine:
    {attribute}
    def fit_predict(self, views):
        {fit_code}
        self.details_ = {{"value": value}}
        return [row % 3 for row in range(60)]
"""
# For each way to read `value` from a file: the file, the module-level code and the code in the fit.
READERS = {
    "at import": (
        "a/config.toml",
        "value = tomllib.load(open(HERE / 'config.toml', 'rb'))['value']",
        "",
    ),
    "in the fit": ("a/config.toml", "", "value = int((HERE / 'config.toml').read_text()[-1])"),
    "from the working directory": (
        "config.toml",
        "",
        "value = int(open('config.toml').read()[-1])",
    ),
    "a helper": ("b/far.py", "sys.path.insert(0, str(HERE / '../b')); from far import value", ""),
    "a late helper": (
        "b/far.py",
        "sys.path.append(str(HERE.parent / 'b'))",
        "from far import value",
    ),
    "a computed name": ("a/c/1.txt", "", "value = int(open(HERE / 'c' / f'{1}.txt').read()[-1])"),
}


def write_file(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def write_method(module_code="", fit_code="", attribute=""):
    write_file(
        "a/mine.py", METHOD.format(module_code=module_code, fit_code=fit_code, attribute=attribute)
    )


def get_value_and_cached(data, method="a/mine.py:Mine", **options):
    [run] = mvbench.compare(method, data, seeds=1, **options).runs
    assert run.status == "ok", run.error
    return run.details["value"], run.cached
