"""Methods given as notebook classes, instances and loose files, and the debug mode."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mvbench
from mvbench.registry.discovery import get_registry
from mvbench.registry.methods import find_method
from mvbench_baselines.cca.method import CCA

DATA = "synthetic:samples=60"
CELL = """
import numpy as np
from mvbench import Method
SHIFT = {shift}
def helper(n): return (np.arange(n) + SHIFT) % {modulus}
class Mine(Method):
    depth: int = 1
    def cluster(self, views):
        self.details_ = {{"sum": int(helper(7).sum())}}
        return helper(views.n_samples)
"""


def define_class(shift=0, modulus=3, cell="cell"):
    namespace = {"__name__": "__main__"}
    exec(compile(CELL.format(shift=shift, modulus=modulus), cell, "exec"), namespace)
    return namespace["Mine"]


def test_an_interactive_class_is_refitted_only_after_a_change():
    def summarise_run(cls):
        [run] = mvbench.compare(cls, DATA, seeds=1).runs
        return run.method, run.details["sum"], run.cached

    first = define_class()
    assert [summarise_run(first), summarise_run(first)] == [("Mine", 6, False), ("Mine", 6, True)]
    assert summarise_run(define_class(cell="the same cell, run again")) == ("Mine", 6, True)
    assert summarise_run(define_class(modulus=2)) == ("Mine", 3, False)
    assert summarise_run(define_class(shift=1)) == ("Mine", 7, False)
    with pytest.raises(mvbench.InputError, match="Two classes are called Mine"):
        mvbench.compare([first, define_class(shift=1)], DATA)


def test_a_class_in_a_script_is_cached_across_invocations():
    call = (
        f"import mvbench; print(mvbench.compare(Mine(depth=2), '{DATA}', seeds=1).runs[0].cached)"
    )
    Path("script.py").write_text(CELL.format(shift=0, modulus=3) + call)
    outputs = [subprocess.check_output([sys.executable, "script.py"]) for _ in range(2)]
    assert outputs == [b"False\n", b"True\n"]


def test_an_instance_resolves_to_its_class_and_settings():
    [run] = mvbench.compare(CCA(n_clusters=99, ridge=0.25), DATA, seeds=1).runs
    assert (run.method, run.clusters) == ("cca:ridge=0.25", 5)
    assert mvbench.compare("cca:ridge=0.25", DATA, seeds=1).runs[0].cached


def test_object_arguments_reach_the_fit_and_distinguish_instances():
    class Weighted:
        def __init__(self, weights=None, name="plain"):
            self.weights, self.name = weights, name

        def fit_predict(self, views):
            self.details_ = {"seen": [self.weights.sum(), self.name]}
            return np.zeros(60)

    results = mvbench.compare([Weighted(np.ones(n), "a: b") for n in (2, 3)], DATA, seeds=1)
    assert [run.details["seen"] for run in results.runs] == [[2, "a: b"], [3, "a: b"]]
    incomplete = Weighted()
    del incomplete.weights
    with pytest.raises(mvbench.InputError, match="does not keep its argument 'weights'"):
        mvbench.compare(incomplete, DATA)


BUGGY = """
import numpy as np
class Buggy:
    def fit_predict(self, views):
        print("half way")
        rows = len(views[0])
        return np.zeros(rows).reshape({shape})
"""


def test_a_failure_names_the_users_line():
    Path("buggy.py").write_text(BUGGY.format(shape=7))
    [run] = mvbench.compare("buggy.py:Buggy", DATA, seeds=1).runs
    assert run.error.endswith("(buggy.py, line 7, in fit_predict)")


def test_debugging_prints_raises_sees_edits_and_stores_nothing(capsys, stubs):
    Path("buggy.py").write_text(BUGGY.format(shape=7))
    with pytest.raises(ValueError, match="cannot reshape"):
        mvbench.compare("buggy.py:Buggy", DATA, debug=True)
    assert capsys.readouterr().out == "half way\n"
    Path("buggy.py").write_text(BUGGY.format(shape=-1))
    assert not mvbench.compare("buggy.py:Buggy", DATA, seeds=1, debug=True).failed_runs
    debugged = mvbench.compare("stubs.py:Nearest", DATA, seeds=1, debug=True)
    assert not Path("mvbench-results").exists()
    assert (
        debugged.runs[0].labels == mvbench.compare("stubs.py:Nearest", DATA, seeds=1).runs[0].labels
    )


def test_the_command_line_stops_at_a_breakpoint_and_at_the_failure():
    Path("buggy.py").write_text(BUGGY.format(shape=7).replace('print("half way")', "breakpoint()"))
    command = [
        "-m",
        "mvbench",
        "compare",
        "--methods",
        "buggy.py:Buggy",
        "--datasets",
        DATA,
        "--debug",
    ]
    debugger_input = "p len(views) * 111\nc\np rows * 1001\nq\n"
    result = subprocess.run(
        [sys.executable, *command], input=debugger_input, capture_output=True, text=True
    )
    assert result.returncode == 1 and "333" in result.stdout and "60060" in result.stdout


def test_a_class_can_declare_spec_fields(cli):
    Path("own.py").write_text(
        "from mvbench import Citation, Method, Study\n"
        "class Own(Method):\n"
        "    depth: int = 1\n"
        "    missing_views, max_samples, family = True, 60, 'graph'\n"
        "    citation = Citation(authors=['A. Author'], title='Own', venue='Here', year=2027)\n"
        "    studies = [Study(name='depths', summary='', vary={'depth': [2, 3]})]\n"
        "    def cluster(self, views): return views.present[:, 0]\n"
        "class Wrong(Own): max_views = 'two'\n"
    )
    incomplete, large = mvbench.compare(
        "own.py:Own", [f"{DATA}:missing=0.5", "synthetic"], seeds=1
    ).runs
    assert incomplete.marks == [] and len(set(incomplete.predicted_labels())) == 2
    assert large.status == "skipped"
    assert len(mvbench.ablate("own.py:Own", DATA, seeds=1).differences()) == 2
    assert "A. Author" in mvbench.info("own.py:Own")["citation"]
    statuses = {result.check: result.status for result in mvbench.check("own.py:Own").checks}
    assert statuses["missing views"] == "failed"
    assert "invalid value 'two' for 'max_views'" in cli("info", "own.py:Wrong").stderr


def test_a_torch_method_passes_the_contract():
    import torch

    from mvbench.toolkit.kmeans import kmeans

    class Projected(mvbench.TorchMethod):
        def cluster(self, views):
            concatenated = torch.cat(views, dim=1)
            self.embedding_ = torch.nn.Linear(concatenated.shape[1], 16)(concatenated)
            return kmeans(self.embedding_.detach().numpy(), self.n_clusters, self.rng_).labels

    mvbench.check(Projected).assert_passed()
    assert mvbench.cluster(DATA, method=Projected).embedding.shape == (60, 16)


ESTIMATORS = """
import logging, threading
import numpy as np
class Parent:
    scale = 1
    def __init__(self, n_clusters=2, random_state=None, width=1):
        self.k, self.width, self.offset = n_clusters, width, 0
        self.weights, self.rng = np.random.rand(3), np.random.default_rng(random_state)
        self.log, self.lock = logging.getLogger("parent"), threading.Lock()
    def get_width(self): return self.width
    def fit_predict(self, views):
        self.details_ = {"width": self.get_width()}
        self.centres, self.offset = self.rng.random(2), 5
        return np.arange(60) % 3
class Forwarded(Parent):
    def __init__(self, **kwargs): super().__init__(**kwargs)
class AsDict(Parent):
    def __init__(self, **options):
        super().__init__()
        self.options = options
    def get_width(self): return self.options["width"]
class ByName(Parent):
    def __init__(self, **kwargs):
        super().__init__()
        self.width = kwargs["width"]
class Positional(Parent):
    def __init__(self, *args, **kwargs): super().__init__(*args, **kwargs)
class Variadic(Parent):
    def __init__(self, *widths): self.widths = widths
class Derived(Parent):
    def __init__(self, **kwargs): self._size = 2 * kwargs.get("width", 1)
class Doubled(Parent):
    def __init__(self, width=1): self.width = 2 * width
class Preprocessed(Parent):
    def __init__(self, preprocess="log"):
        super().__init__()
        self.preprocess = preprocess
    def get_width(self): return self.preprocess
"""


@pytest.fixture
def estimators():
    namespace = {"__name__": "__main__"}
    exec(ESTIMATORS, namespace)
    return namespace


@pytest.mark.parametrize(
    "call",
    [
        "Forwarded(n_clusters=5, width={})",
        "AsDict(width={})",
        "ByName(width={})",
        "Positional(2, None, {})",
    ],
)
def test_variadic_arguments_reach_the_fit(estimators, call):
    instances = [eval(call.format(width), estimators) for width in (2, 3)]
    instances[1].fit_predict(None)
    runs = mvbench.compare(instances, DATA, seeds=1).runs
    name = call.partition("(")[0]
    assert [(run.method, run.details["width"]) for run in runs] == [
        (f"{name}:width=2", 2),
        (f"{name}:width=3", 3),
    ]


def test_a_constructor_parameter_named_preprocess_reaches_the_fit(estimators):
    [run] = mvbench.compare(estimators["Preprocessed"]("sqrt"), DATA, seeds=1).runs
    assert run.details["width"] == "sqrt"


@pytest.mark.parametrize(
    ("statements", "attribute"),
    [
        ("model = Variadic(4, 5)", "widths"),
        ("model = Derived(width=4)", "_size"),
        ("model = Doubled(width=4)", "width"),
        ("model = Parent(); model.offset = 4", "offset"),
        ("model = Parent(); model.scale = 4", "scale"),
        ("model = Parent(); model.weights = np.ones(4)", "weights"),
        ("model = Parent(); model.get_width = lambda: 4", "get_width"),
        ("model = Parent(); model.fit_predict(None); model.scale = 4", "scale"),
    ],
)
def test_an_instance_that_its_constructor_cannot_rebuild_is_rejected(
    estimators, statements, attribute
):
    exec(statements, estimators)
    with pytest.raises(mvbench.InputError, match=f"its attribute '{attribute}' differs"):
        mvbench.compare(estimators["model"], DATA)


def test_a_fitted_or_modified_instance_uses_its_current_parameters():
    model = CCA(n_clusters=5).fit(mvbench.load_dataset(DATA).views)
    model.ridge = 0.25
    assert find_method(model).label == "cca:ridge=0.25"


def test_a_default_instance_of_each_installed_method_is_accepted():
    for name, spec in get_registry().methods.items():
        if not spec.best_view_by_labels:
            assert find_method(find_method(name).target.load_class()()).spec.target == spec.target
