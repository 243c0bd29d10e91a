from pathlib import Path

import pytest
from sklearn.base import clone

import mvbench
from mvbench.contract.check_report import CheckReport
from mvbench.contract.checks import CheckContext, run_checks
from mvbench.protocol.estimators import EstimatorFactory
from mvbench.registry.methods import find_method

METHODS = [entry["name"] for entry in mvbench.list("methods")]


def test_all_bundled_methods_are_discovered():
    assert len(METHODS) >= 39


@pytest.mark.parametrize("name", METHODS)
def test_a_bundled_method_passes_the_contract(name):
    method = find_method(name)
    estimator = EstimatorFactory(name, method.target.load_class(), {})
    CheckReport(name, run_checks(CheckContext(estimator, method.spec))).assert_passed()
    assert method.spec.summary and method.spec.provenance
    assert list(method.spec.presets) == list(estimator.cls.presets)


@pytest.mark.parametrize(
    ("method", "check"),
    [
        ("ByPosition", "row order"),
        ("ByPosition", "planted clusters"),
        ("FixedSeed", "seed is used"),
        ("Faulty:fault=mutate", "input untouched"),
        ("Faulty:fault=raise", "awkward values"),
        ("Faulty:fault=crash", "runs"),
    ],
)
def test_a_contract_violation_is_detected(stubs, method, check):
    report = mvbench.check(f"stubs.py:{method}")
    with pytest.raises(AssertionError, match=f"- {check}: "):
        report.assert_passed()


RANDOM_METHODS = """
import itertools, random
import numpy as np
from sklearn.cluster import KMeans
import mvbench

fit_counter = itertools.count()

def fit_kmeans(views, source):
    seed = {
        "numpy": lambda: None,
        "python": lambda: random.randrange(2**31),
        "entropy": lambda: np.random.default_rng().integers(2**31),
        "state": lambda: next(fit_counter),
    }[source]()
    return KMeans(4, n_init=3, random_state=seed).fit_predict(np.hstack(list(views)))

class Torch(mvbench.TorchMethod):
    source: str = "numpy"
    def cluster(self, views):
        return fit_kmeans([view.numpy() for view in views], self.source)

class Plain:
    def __init__(self, n_clusters, random_state, source="numpy"):
        self.source = source
    def fit_predict(self, views):
        return fit_kmeans(views, self.source)
"""


@pytest.mark.parametrize("method", ["Torch", "Plain:source=python"])
def test_a_method_that_uses_global_generators_passes(method):
    Path("mine.py").write_text(RANDOM_METHODS)
    mvbench.check(f"mine.py:{method}").assert_passed()


@pytest.mark.parametrize(
    ("method", "seed_source"),
    [("Torch:source=entropy", "`self.rng_`"), ("Plain:source=state", "`random_state`")],
)
def test_the_repeatability_error_names_the_seed_source(method, seed_source):
    Path("mine.py").write_text(RANDOM_METHODS)
    failures = {r.check: r.explanation for r in mvbench.check(f"mine.py:{method}").failures}
    assert failures["repeatable"].endswith(f"Seed every generator from {seed_source}.")
    assert "TorchMethod" not in failures["repeatable"]


def test_the_exit_status_of_check_reports_pass_or_failure(cli, stubs):
    assert cli("check", "stubs.py:Nearest").exit_code == 0
    failing = cli("check", "stubs.py:FixedSeed")
    assert failing.exit_code == 1 and "ignores the seed" in " ".join(failing.stdout.split())


def test_a_constructor_that_alters_a_setting_is_detected(stubs):
    Path("mine.py").write_text(
        "from sklearn.base import BaseEstimator\nfrom stubs import Nearest\n"
        "class Mine(Nearest, BaseEstimator):\n"
        "    def __init__(self, n_clusters, random_state, scale=1.0):\n"
        "        super().__init__(n_clusters, random_state, scale=scale * 2)\n"
    )
    assert [result.check for result in mvbench.check("mine.py:Mine").failures] == ["clonable"]


def test_a_preset_overrides_defaults_but_not_explicit_settings():
    class Mine(mvbench.Method):
        steps: int = 10
        rate: float = 0.1
        presets = {"paper": {"steps": 3000, "rate": 0.001}}  # noqa: RUF012

    model = clone(Mine(3, preset="paper", rate=0.1))
    assert (model.n_clusters, model.steps, model.rate) == (3, 3000, 0.1)
    assert model.set_params(preset="default").steps == 10
