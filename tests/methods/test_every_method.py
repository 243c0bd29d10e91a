"""Tests of every bundled deep method: its declarations, initialisation and GPU compatibility."""

import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.profiler import ProfilerActivity, profile

from mvbench.registry.discovery import get_registry
from mvbench.toolkit.linear_start import fit_linear_maps
from mvbench.toolkit.nn.sample_embedding import compute_pca_init

SPECS = [spec for spec in get_registry().methods.values() if spec.family == "deep"]
parametrize_specs = pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.name)
FAST_SETTINGS = {"max_steps": 4, "stage1": 2, "stage2": 2, "rounds": 2, "round_steps": 2}
FAST_SETTINGS |= {"matching_steps": 2, "restarts": 1, "row_steps": 1}
PROFILER_DTYPES = {
    "double": torch.float64,
    "c10::complex<double>": torch.complex128,
    "c10::BFloat16": torch.bfloat16,
    "c10::Half": torch.float16,
}


class OperationRecorder(TorchFunctionMode):
    """Records operator names, dtypes of non-scalar tensors, and the largest storage in bytes."""

    def __init__(self):
        super().__init__()
        self.names, self.dtypes, self.max_bytes = set(), set(), 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        self.record_tensors([arguments, result])
        return result

    def record_tensors(self, value):
        if isinstance(value, list | tuple):
            for item in value:
                self.record_tensors(item)
        elif torch.is_tensor(value) and value.dim():
            self.dtypes.add(value.dtype)
            self.max_bytes = max(self.max_bytes, value.untyped_storage().nbytes())

    def record_trace(self, profiler):
        """Record the backward pass and the parts of composite operators, which bypass the mode."""
        profiler.export_chrome_trace("trace.json")
        for event in json.loads(Path("trace.json").read_bytes())["traceEvents"]:
            details = event.get("args", {})
            if event["name"] == "[memory]":
                self.max_bytes = max(self.max_bytes, details["Bytes"])
            elif event["name"].startswith("aten::"):
                self.names.add(event["name"].removeprefix("aten::").rstrip("_"))
                types, shapes = details.get("Input type", ()), details.get("Input Dims", ())
                inputs = zip(types, shapes, strict=True)
                self.dtypes |= {PROFILER_DTYPES[t] for t, s in inputs if s and t in PROFILER_DTYPES}


def record_operations(function):
    profiler = profile(activities=[ProfilerActivity.CPU], record_shapes=True, profile_memory=True)
    with profiler, OperationRecorder() as recorder:
        function()
    recorder.record_trace(profiler)
    return recorder


def import_estimator(spec):
    module, name = spec.target.split(":")
    return getattr(import_module(module), name)


def fit_with_fast_settings(spec, n_views, **settings):
    method = import_estimator(spec)
    fast_settings = {
        key: FAST_SETTINGS[key] for key in FAST_SETTINGS.keys() & method().get_params()
    }
    views = list(np.random.default_rng(0).normal(size=(n_views, 60, 5)))
    method(3, random_state=0, **fast_settings | settings).fit(views)


def record_fit_operations(spec, n_views, **settings):
    return record_operations(lambda: fit_with_fast_settings(spec, n_views, **settings))


def test_specs_include_the_deep_methods_of_every_plugin():
    assert {"mflvc", "melmoe", "mscib"} <= {spec.name for spec in SPECS}


@pytest.mark.parametrize("dtype", PROFILER_DTYPES.values(), ids=str)
def test_the_recorder_includes_the_backward_pass(dtype):
    weights = torch.ones(1000, 4, dtype=dtype, requires_grad=True)
    loss = weights.index_select(0, torch.tensor([0])).abs().sum()
    recorder = record_operations(loss.backward)
    assert "index_add" in recorder.names
    assert dtype in recorder.dtypes
    assert recorder.max_bytes >= weights.nbytes


@pytest.mark.parametrize(
    ("spec", "preset"),
    [(s, preset) for s in SPECS for preset in ("default", *s.presets) if preset != "paper"],
    ids=lambda value: getattr(value, "name", value),
)
def test_fit_uses_float32_and_deterministic_reductions(spec, preset):
    recorder = record_fit_operations(spec, 2, preset=preset)
    assert torch.float32 in recorder.dtypes
    assert not recorder.dtypes & {torch.float64, torch.complex128, torch.bfloat16, torch.float16}
    assert "index_add" not in recorder.names


@parametrize_specs
def test_sixty_small_views_need_no_large_tensor(spec):
    assert 0 < record_fit_operations(spec, 60).max_bytes < 32 * 2**20


def find_init_calls(spec, **settings):
    """Return the names of the initialisers that a fit calls, of those not in any paper."""
    function_names = set()
    sys.setprofile(lambda frame, *_: function_names.add(frame.f_code.co_name))
    try:
        fit_with_fast_settings(spec, 2, **settings)
    finally:
        sys.setprofile(None)
    return function_names & {fit_linear_maps.__name__, compute_pca_init.__name__}


@parametrize_specs
def test_only_assisted_preset_uses_linear_or_pca_init(spec):
    assert not find_init_calls(spec)
    if "assisted" in spec.presets:
        assert find_init_calls(spec, preset="assisted") == {"fit_linear_maps"}


@parametrize_specs
def test_departures_are_declared_and_presets_fix_all_tuned_settings(spec):
    method = import_estimator(spec)
    assert spec.departures
    assert method.search_space.keys() <= method().get_params().keys()
    assert len(method.search_space) >= 3
    for preset in method.presets.values():
        assert method.search_space.keys() <= preset.keys()


@pytest.mark.parametrize("spec", [s for s in SPECS if s.studies], ids=lambda spec: spec.name)
def test_initialisation_study_has_an_untrained_variant(spec):
    (study,) = (study for study in spec.studies if study.name == "starts")
    classes = np.arange(90) % 3
    views = list(5 * np.eye(3, 8)[classes] + np.random.default_rng(0).normal(size=(2, 90, 8)) / 2)
    settings = study.variants["linear start alone"]
    model = import_estimator(spec)(3, random_state=0, **settings).fit(views)
    assert model.history_ == []
    assert len(set(zip(classes, model.labels_, strict=True))) == len(set(model.labels_)) == 3
