"""Runs the examples of each page in order, in an empty directory.

A `python` block runs, or is saved if its first line is `# FILE.py`. Each line of a `console`
block that starts with `$ mvbench` runs, and must succeed.
"""

import doctest
import os
import re
import shlex
from importlib import import_module
from inspect import isfunction
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import mvbench

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def extract_examples(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(extract_examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, cli):
    namespace = {}
    for language, code in extract_examples(page):
        if language == "console":
            for command in re.findall(r"^\$ mvbench (.*)", code, re.M):
                result = cli(*shlex.split(command, comments=True))
                assert result.exit_code == 0, f"mvbench {command}\n{result.output}"
        elif name := re.match(r"# (\w+\.py)\n", code):
            Path(name[1]).write_text(code)
        else:
            try:
                exec(code, namespace)
            except mvbench.DataUnavailable:
                if os.environ.get("MVBENCH_DATA"):
                    raise
                pytest.skip("The rest of the page needs a download")


def test_the_deep_example_learns_and_records_its_training():
    (_, source), *_ = extract_examples(ROOT / "docs/deep-methods.md")
    namespace = {"__name__": __name__}
    exec(source, namespace)
    estimator_class = namespace["Contrastive"]
    dataset = mvbench.load_dataset("handwritten-2v")
    trained, untrained = (
        estimator_class(n_clusters=10, random_state=0, **settings).fit(dataset.views)
        for settings in ({}, {"steps": 1})
    )
    trained_ari, untrained_ari = (
        adjusted_rand_score(dataset.labels, model.labels_) for model in (trained, untrained)
    )
    assert trained_ari > untrained_ari + 0.1
    assert trained.embedding_.shape == (2000, 16)
    for term in ("reconstruction", "contrast"):
        assert trained.history_[-1][term] < trained.history_[0][term]


def is_valid_link(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
    return anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", page.read_text())
    assert [link for link in links if not is_valid_link(page, link)] == []


def test_every_page_and_public_name_is_documented():
    readme, reference = (ROOT / "README.md").read_text(), (ROOT / "docs/reference.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [name for name in mvbench.__all__ if f"`{name}" not in reference] == []


DOCTEST_MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(ROOT.glob("mvbench/**/*.py"))
    if ">>> " in path.read_text()
]


@pytest.mark.parametrize("module", DOCTEST_MODULES)
def test_doctests_pass(module):
    names = {"mvbench": mvbench, "np": np, "sparse": sparse}
    outcome = doctest.testmod(import_module(module), extraglobs=names)
    assert outcome.attempted and not outcome.failed


def test_every_public_function_has_an_example():
    public = {name: getattr(mvbench, name) for name in mvbench.__all__}
    assert [
        n for n, value in public.items() if isfunction(value) and ">>>" not in value.__doc__
    ] == []


def test_the_guide_lists_each_method_under_its_family():
    rows = re.findall(r"^\| `(\w+)` \|(.*)", (ROOT / "docs/methods.md").read_text(), re.M)
    families = {method["name"]: method["family"] for method in mvbench.list("methods")}
    rows = [(family, text) for family, text in rows if family in families.values()]
    actual = {name: family for family, text in rows for name in re.findall(r"`([\w-]+)`", text)}
    assert set(actual.values()) == set(families.values())
    assert actual.items() <= families.items()
