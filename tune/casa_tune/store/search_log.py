"""A search's trials as the store keeps them. Optuna's and ASHA's state is rebuilt from this."""

from dataclasses import dataclass, field
from typing import Any

from casa_tune.store import Store
from casa_tune.store.records import Job, Plan, Record

MOST_TRIALS = 10_000


@dataclass(kw_only=True)
class SearchTrial(Record):
    number: int
    key: str
    other_folds: list[str] = field(default_factory=list)
    """Under `folds`, `key` is the first fold's run, and these are the others."""
    settings: dict[str, Any]
    """The searched settings only."""
    state: str = "running"
    """Or how it ended, as in `Result.state`."""
    score: float | None = None
    """The validation objective; of a pruned trial, the best that it had reached."""
    steps: int = 0
    curve: list[tuple[float, float]] = field(default_factory=list)
    """The percent of its steps done at each validation, and the best score until then."""

    @property
    def name(self) -> str:
        return f"trial-{self.number}"

    @property
    def keys(self) -> list[str]:
        return [self.key, *self.other_folds]

    def job(self, plan: Plan) -> Job:
        return self.jobs(plan)[0]

    def jobs(self, plan: Plan) -> list[Job]:
        settings = self.settings | {"seed": plan.seeds[0]}
        return [
            plan.job(cell, key, self.name + f", fold {cell.fold}" * bool(cell.fold), settings)
            for cell, key in zip(plan.first_arm, self.keys, strict=True)
        ]


class SearchLog:
    def __init__(self, store: Store, search: dict[str, Any]) -> None:
        self.store, self.path = store, f"searches/{search['id']}.json"
        self.space, self.budget = search["space"], search["budget"]
        stored = store.read_json(self.path) or {}
        self.trials = [SearchTrial.from_json(each) for each in stored.get("trials", ())]
        self.seconds: float = stored.get("seconds", 0.0)
        self.exhausted: bool = stored.get("exhausted", False)
        """Whether the space has no untried point left."""
        self.importances: dict[str, float] | None = stored.get("importances")

    def save(self) -> None:
        kept = {name: getattr(self, name) for name in ("seconds", "exhausted", "importances")}
        self.store.write_json(self.path, kept | {"trials": [t.to_json() for t in self.trials]})

    def in_state(self, *states: str) -> list[SearchTrial]:
        return [trial for trial in self.trials if trial.state in states]

    @property
    def seconds_left(self) -> float | None:
        return (
            None if self.budget["minutes"] is None else self.budget["minutes"] * 60 - self.seconds
        )

    @property
    def room(self) -> int:
        """How many more trials the budget allows."""
        if self.exhausted or (self.seconds_left is not None and self.seconds_left <= 0):
            return 0
        return max(0, (self.budget["trials"] or MOST_TRIALS) - len(self.trials))
