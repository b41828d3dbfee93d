"""The search log in Optuna's terms."""

import warnings
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from casa_tune.store.search_log import SearchLog, SearchTrial

FEWEST_FOR_IMPORTANCES = 4
SIGNIFICANT_DIGITS = 3

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Space:
    """Converts between settings and Optuna's parameters, where a choice is its index."""

    def __init__(self, space: dict[str, dict[str, list[Any]]]) -> None:
        self.ranges = {key: next(iter(bounds.items())) for key, bounds in space.items()}
        self.distributions = {key: _distribution(*each) for key, each in self.ranges.items()}

    def settings(self, params: dict[str, Any]) -> dict[str, Any]:
        settings = {}
        for key, (kind, values) in self.ranges.items():
            value = values[params[key]] if kind == "choice" else params[key]
            if kind != "choice" and isinstance(value, float):  # Short enough to read and to cite.
                value = min(max(float(f"{value:.{SIGNIFICANT_DIGITS}g}"), values[0]), values[1])
            settings[key] = value
        return settings

    def params(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {
            key: values.index(settings[key]) if kind == "choice" else settings[key]
            for key, (kind, values) in self.ranges.items()
        }

    def frozen(self, trial: SearchTrial) -> FrozenTrial:
        """The sampler ranks a pruned trial by how far it got, so a diverged one comes last."""
        finished = trial.state == "finished"
        return optuna.trial.create_trial(
            state=TrialState.COMPLETE if finished else TrialState.PRUNED,
            value=trial.score if finished else None,
            params=self.params(trial.settings),
            distributions=self.distributions,
            intermediate_values={
                round(percent): score for percent, score in trial.curve if trial.state == "pruned"
            },
        )


def _distribution(kind: str, values: list[Any]) -> BaseDistribution:
    if kind == "choice":
        return CategoricalDistribution(range(len(values)))
    numbers = IntDistribution if isinstance(values[0], int) else FloatDistribution
    return numbers(values[0], values[1], log=kind == "log")


def importances(log: SearchLog) -> dict[str, float]:
    """fANOVA over the finished trials. A pruned trial's score would only measure its length."""
    finished = log.in_state("finished")
    if len(finished) < FEWEST_FOR_IMPORTANCES or len({trial.score for trial in finished}) < 2:
        return {}
    study, space = optuna.create_study(), Space(log.space)
    study.add_trials(space.frozen(trial) for trial in finished)
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.FanovaImportanceEvaluator(seed=0)
        shares = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return {key: float(share) for key, share in shares.items()}
