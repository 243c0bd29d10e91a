"""A hyper-parameter search for one method, which proposes trials and records their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from mvbench.errors import InputError, make_lookup_error
from mvbench.protocol.messages import MethodDescription
from mvbench.registry.methods import ResolvedMethod
from mvbench.settings import Range

RANDOM_TRIALS = 5
"""The number of random trials after the default. Later trials are drawn by TPE."""
_TPE_DRAWS, _RANDOM_DRAWS = 3, 200


@dataclass
class Trial:
    """The settings that one trial changes, and its mean score, which is None if a fit failed."""

    method: ResolvedMethod
    settings: Mapping[str, str]
    score: float | None = None
    params: Mapping[str, Any] | None = None
    """`settings` as Optuna's parameters. None for the default, which may be outside the space."""


class Search:
    """A deterministic search: equal scores give equal proposals, so it resumes by replay."""

    def __init__(
        self, method: ResolvedMethod, description: MethodDescription, datasets: Sequence[str]
    ) -> None:
        self.method, self.datasets = method, datasets
        self.space = _build_space(method, description)
        self.trials: list[Trial] = []
        self._seen = {tuple(_format_setting(description.settings.get(key)) for key in self.space)}
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=RANDOM_TRIALS)
        self._tpe_study = optuna.create_study(direction="maximize", sampler=sampler)
        self._random_study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=1))

    @property
    def best_trial(self) -> Trial:
        """The first trial with the highest score, so a tie selects the default."""
        return max(self.trials, key=lambda trial: _to_objective(trial.score))

    def propose_trials(self, budget: int) -> list[Trial]:
        """Return the next batch of trials, or [] if `budget` or the space is exhausted."""
        n_done = len(self.trials)
        if not n_done:
            self.trials.append(Trial(self.method, {}))
        n_target = min(budget, max(n_done + 1, 1 + RANDOM_TRIALS))
        while len(self.trials) < n_target and (trial := self._draw_trial()):
            self.trials.append(trial)
        return self.trials[n_done:]

    def record_score(self, trial: Trial, score: float | None) -> None:
        trial.score = score
        if trial.params:
            optuna_trial = optuna.trial.create_trial(
                params=dict(trial.params), distributions=self.space, value=_to_objective(score)
            )
            self._tpe_study.add_trial(optuna_trial)

    def _draw_trial(self) -> Trial | None:
        """Return a trial with untried settings, or None if no draw finds any."""
        space = self.space
        for study in [self._tpe_study] * _TPE_DRAWS + [self._random_study] * _RANDOM_DRAWS:
            trial = study.ask(space)
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            settings = {key: _format_setting(trial.params[key], d) for key, d in space.items()}
            if (values := tuple(settings.values())) not in self._seen:
                self._seen.add(values)
                return Trial(self.method.merge_settings(settings), settings, params=trial.params)
        return None


def _to_objective(score: float | None) -> float:
    """Return `score`, or a value below every score for a failed trial."""
    return -2.0 if score is None else score


def _build_space(
    method: ResolvedMethod, description: MethodDescription
) -> dict[str, BaseDistribution]:
    """Return the declared search space, without the settings that the user has fixed."""
    space: dict[str, BaseDistribution] = {}
    for key, declared in description.search_space.items():
        if key not in description.settings:
            kind = f"setting in {method.label}'s search space,"
            raise make_lookup_error(kind, key, description.settings)
        if key not in method.settings:
            try:
                space[key] = _build_distribution(declared)
            except (ValueError, TypeError) as error:
                raise InputError(
                    f"{method.label}: the search space of '{key}' must be a list of values "
                    f"or a Range. {error}"
                ) from None
    return space


def _build_distribution(declared: Any) -> BaseDistribution:
    if isinstance(declared, list):
        return CategoricalDistribution(list(dict.fromkeys(map(_format_setting, declared))))
    bounds = msgspec.convert(declared, Range)
    if all(isinstance(declared[bound], int) for bound in ("low", "high")):
        return IntDistribution(int(bounds.low), int(bounds.high), log=bounds.log)
    return FloatDistribution(bounds.low, bounds.high, log=bounds.log)


def _format_setting(value: Any, distribution: BaseDistribution | None = None) -> str:
    """Format `value` as on the command line. Sampled floats keep three digits; 2.0 becomes 2."""
    if isinstance(value, list):
        return "+".join(map(_format_setting, value))
    if isinstance(distribution, FloatDistribution):
        value = min(max(float(f"{value:.3g}"), distribution.low), distribution.high)
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
