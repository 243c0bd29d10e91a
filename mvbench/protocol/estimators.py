"""Builds a method's estimator: a subclass of `mvbench.Method`, or any class with `fit_predict`."""

import time
from collections.abc import Mapping
from typing import Any

from mvbench.data.matrix import dense
from mvbench.data.views import Views
from mvbench.errors import InputError
from mvbench.registry.instances import get_harness_keywords
from mvbench.registry.methods import SET_BY_HARNESS
from mvbench.registry.pickling import BoundClass
from mvbench.settings import get_parameters, parse_settings, validate_setting
from mvbench.toolkit.prepare import Rule, impute_mean, prepare


class EstimatorFactory:
    """Validates `settings` for `cls`, and builds a new model for each fit."""

    def __init__(self, name: str, cls: Any, settings: Mapping[str, str]) -> None:
        cls, objects = (cls.cls, cls.arguments) if isinstance(cls, BoundClass) else (cls, {})
        if not isinstance(cls, type) or not (hasattr(cls, "fit_predict") or hasattr(cls, "fit")):
            raise InputError(f"'{name}' must be a class with a `fit_predict(views)` method.")
        for key in settings.keys() & SET_BY_HARNESS.keys():
            raise InputError(f"{name}: '{key}' is set by {SET_BY_HARNESS[key]}.")
        self.cls: Any = cls
        self.parameters = get_parameters(cls)
        # Not `issubclass`: that would import scikit-learn for a class that does not need it.
        self.is_native = hasattr(cls, "check_settings")
        settings = dict(settings)
        self.rule: Rule = "auto"
        if not self.is_native:
            rule = settings.pop("preprocess", "auto")
            self.rule = validate_setting(name, "preprocess", rule, Rule)
        self.arguments = {**objects, **parse_settings(name, cls, settings)}
        self._object_keys = objects.keys() - settings.keys()

    def build_model(self, n_clusters: int, seed: int, device: str) -> Any:
        keywords = {"n_clusters": n_clusters, "random_state": seed, "seed": seed, "device": device}
        accepted = get_harness_keywords(self.parameters)
        return self.cls(**self.arguments | {k: v for k, v in keywords.items() if k in accepted})

    def resolve_settings(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return all settings including defaults, and those that differ from their default."""
        defaults = {k: p.default for k, p in self.parameters.items() if p.default is not p.empty}
        if self.is_native:
            self.build_model(2, 0, "cpu").check_settings()
            defaults |= self.cls.presets.get(self.arguments.get("preset"), {})
            arguments = self.arguments
        else:
            defaults["preprocess"] = "auto"
            arguments = self.arguments | {"preprocess": self.rule}
        objects = {key: type(arguments[key]).__name__ for key in self._object_keys}
        literals = {key: value for key, value in arguments.items() if key not in objects}
        changed = {k: v for k, v in literals.items() if k not in defaults or v != defaults[k]}
        resolved = defaults | objects | changed
        return {k: v for k, v in resolved.items() if k not in SET_BY_HARNESS}, changed

    def prepare_input(self, model: Any, views: Views, impute: bool = False) -> tuple[Any, float]:
        """Return the input for `model`, and the seconds that the harness spent preparing it."""
        if self.is_native:
            return views, 0.0
        start_time = time.perf_counter()
        prepared = prepare(views, self.rule)
        prepared = impute_mean(prepared) if impute else prepared
        if not getattr(model, "takes_sparse", False):
            prepared = prepared.replace_matrices(map(dense, prepared))
        # Libraries check for a real list; a method that takes missing views needs `present`.
        inputs = list(prepared) if prepared.is_complete else prepared
        return inputs, time.perf_counter() - start_time

    def fit_model(self, model: Any, inputs: Any, **fit_options: bool) -> Any:
        """Fit `model` and return its prediction. `fit_options` are keywords of `Method.fit`."""
        if self.is_native and any(fit_options.values()):
            return model.fit(inputs, **fit_options).labels_
        if hasattr(model, "fit_predict"):
            return model.fit_predict(inputs)
        model.fit(inputs)
        return model.labels_
