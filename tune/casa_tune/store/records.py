"""What the store holds: the plan of a spec, and the result of each run. All of it is plain JSON.

A reader ignores fields that it does not know, so adding one needs no new format version.
"""

import hashlib
import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

if TYPE_CHECKING:
    from casa.metrics import Scale

from casa.config.schema import BASELINE_NAMES

State = Literal["finished", "failed", "diverged", "pruned"]
PluginRef = dict[str, str]
"""A plugin's `path` where it was planned, and the `sha256` that the store keeps it under."""
Scores = dict[str, float | None]
BASELINES = BASELINE_NAMES
_CELLS = ("cells", "reserves")
OLD_ID = "old"
"""Up to 0.2.0 a store kept one plan for each name, without an id."""


def content_key(value: Any) -> str:
    """A name for a JSON value that depends on nothing but its content."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


class Record:
    """JSON conversion for the dataclasses below."""

    def to_json(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}  # type: ignore[arg-type]

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        names = (each.name for each in fields(cls))  # type: ignore[arg-type]
        return cls(**{name: document[name] for name in names if name in document})


@dataclass(frozen=True, kw_only=True)
class Job(Record):
    """All that a worker needs to produce the result of one key."""

    key: str
    label: str
    digest: str
    """The dataset, by its content hash in the store."""
    settings: dict[str, Any]
    """Dotted settings for `casa.config.resolve`, the seed among them."""
    objective: str
    test_digest: str | None = None
    """The dataset that takes the place of the test split."""
    baseline: str | None = None
    """A baseline's name, where there is nothing to train."""
    restore: bool = False
    """Whether to train it again if `casa clean` has removed its files."""
    code: list[str] = field(default_factory=list)
    """The digests of the training and the scoring code that its key was made with."""
    plugins: list[PluginRef] = field(default_factory=list)
    initial: str | None = None
    """The SHA-256 of the checkpoint that it starts from."""
    source: str | None = None
    """The key of a run with the same training, whose checkpoint it only has to score."""
    reused: bool = False
    """Whether other code trained it, so that this code cannot."""
    replaces: float | None = None
    """With --retrain: when the result ended that it is to replace."""


@dataclass(frozen=True, kw_only=True)
class Cell(Record):
    """One arm on one dataset and action: a row of the table, with a run for each seed."""

    dataset: str
    """The dataset's name, unique in the plan."""
    digest: str
    test_digest: str | None = None
    """Of the spec's `test_data`."""
    action: str | None = None
    """Set only where the dataset is run once per action."""
    fold: int | None = None
    """The fold, counted from 1, that it is tested on. None on the ordinary split."""
    arm: str
    """The row's name, unique for a dataset and action: the variant and the grid point."""
    variant: str = "base"
    """`base`, a leave-one-out arm or a named arm, without the grid point."""
    point: dict[str, Any] = field(default_factory=dict)
    """This cell's value of each setting of the grid."""
    changes: dict[str, Any] = field(default_factory=dict)
    """What the variant and the grid point set over the spec's base."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Everything given to `casa.config.resolve`, but the seed."""
    reference: str | None = None
    """The arm that differences are taken against; None for such an arm itself."""
    objective: str
    keys: list[str]
    """One for each of the plan's seeds. Arms that train the same thing share their keys."""
    baselines: dict[str, str] = field(default_factory=dict)
    """The keys of the baselines under this cell's data and evaluation settings."""
    scales: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The direction and unit of each plugin's metric, so that nothing has to run the plugin."""

    @property
    def scale(self) -> "Scale":
        """Of the objective."""
        return self.scale_of(self.objective)

    def scale_of(self, metric: str) -> "Scale":
        from casa.metrics import METRICS, Scale

        return Scale(**self.scales[metric]) if metric in self.scales else METRICS[metric]

    @property
    def target(self) -> str:
        return f"{self.dataset}/{self.action}" if self.action else self.dataset


@dataclass(frozen=True, kw_only=True)
class Plan(Record):
    """A spec with its data and options, resolved to the keys of its runs."""

    name: str
    description: str = ""
    seeds: list[int]
    cells: list[Cell]
    grid: dict[str, list[Any]] = field(default_factory=dict)
    folds: int | None = None
    reserves: list[Cell] = field(default_factory=list)
    """Under folds, each arm on the ordinary split. The winner's joins `cells` at the end."""
    margin: float | None = None
    test_data: str | None = None
    """The name of the dataset that takes the place of the test split."""
    quick: bool = False
    resources: dict[str, Any] = field(default_factory=dict)
    data: list[str] = field(default_factory=list)
    """Where the datasets were read from."""
    source: str = ""
    """A spec that gives the same runs again, with the options written into it."""
    fingerprint: str = ""
    """Of the parsed spec, with --data and --set applied."""
    path: str = ""
    text: str = ""
    """The spec's file, and what it said."""
    overrides: dict[str, str] = field(default_factory=dict)
    """What --set gave."""
    code: list[str] = field(default_factory=list)
    plugins: list[PluginRef] = field(default_factory=list)
    initials: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of the checkpoint behind each value of `train.init`."""
    reused: list[str] = field(default_factory=list)
    """The keys that --reuse took from other code."""
    replaces: dict[str, float] = field(default_factory=dict)
    """The keys that --retrain names, and when their present results ended."""
    created: float = 0.0
    search: dict[str, Any] | None = None
    """`id`, `space` and `budget`; once it has run, also `trials`, `importances` and `winner`."""

    @cached_property
    def id(self) -> str:
        """Tells the plans of one name apart. A search keeps its id when it adds its finalists."""
        if not self.fingerprint:
            return OLD_ID
        compared = self.cells[:1] if self.search else self.compared
        keys = list(dict.fromkeys(key for cell in compared for key in cell.keys))
        return content_key([self.fingerprint, self.path, self.quick, keys])[:8]

    @property
    def handle(self) -> str:
        """What names this very plan in a command."""
        return f"{self.name}@{self.id}"

    @property
    def searching(self) -> bool:
        """Whether a search has yet to add its finalists to the cells."""
        return self.search is not None and "trials" not in self.search

    @property
    def compared(self) -> list[Cell]:
        """The cells of the tables. Under folds, the winner on the ordinary split is in none."""
        return [cell for cell in self.cells if cell.fold or not self.folds]

    @property
    def first_arm(self) -> list[Cell]:
        """What a search starts from: one cell, or one for each fold."""
        return [cell for cell in self.compared if cell.arm == self.cells[0].arm]

    @property
    def keys(self) -> list[str]:
        """The distinct runs to train, without the baselines."""
        return list(dict.fromkeys(key for cell in self.cells for key in cell.keys))

    @property
    def baseline_keys(self) -> list[str]:
        return list(dict.fromkeys(key for cell in self.cells for key in cell.baselines.values()))

    def label(self, cell: Cell) -> str:
        """The arm's name, with its dataset and action where the plan has several."""
        several = self.cells[0].target != (self.reserves or self.cells)[-1].target
        label = f"{cell.target}: {cell.arm}" if several else cell.arm
        return f"{label} (ordinary split)" if self.folds and not cell.fold else label

    def run_label(self, cell: Cell, seed: int) -> str:
        return f"{self.label(cell)}, {f'fold {cell.fold}, ' if cell.fold else ''}seed {seed}"

    def jobs(self) -> list[Job]:
        """One job for each distinct key. Seed by seed, so that a part is a whole table early."""
        distinct: dict[str, Job] = {}
        for job in self._every_job():
            distinct.setdefault(job.key, job)
        return list(distinct.values())

    def job(
        self, cell: Cell, key: str, label: str, settings: dict[str, Any], **details: Any
    ) -> Job:
        """A job on the cell's data, with `settings` over the cell's."""
        settings = cell.settings | settings
        return Job(
            key=key,
            label=label,
            digest=cell.digest,
            test_digest=cell.test_digest,
            settings=settings,
            objective=cell.objective,
            code=self.code,
            plugins=self.plugins,
            initial=self.initials.get(settings.get("train.init") or ""),
            replaces=self.replaces.get(key),
            **details,
        )

    def _every_job(self) -> Iterator[Job]:
        reused = set(self.reused)
        for cell in self.cells:
            for name, key in cell.baselines.items():
                label = f"{cell.target}: {name} baseline" + f", fold {cell.fold}" * bool(cell.fold)
                yield self.job(cell, key, label, {}, baseline=name)
        for index, seed in enumerate(self.seeds):
            for cell in self.cells:
                key, label = cell.keys[index], self.run_label(cell, seed)
                yield self.job(cell, key, label, {"seed": seed}, reused=key in reused)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            name: [*map(Cell.to_json, getattr(self, name))] for name in _CELLS
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        cells = {
            name: [*map(Cell.from_json, document[name])] for name in _CELLS if name in document
        }
        return super().from_json({**document, **cells})


@dataclass(frozen=True, kw_only=True)
class Result(Record):
    """How a run ended. It is written last, so it also marks the run's files as whole."""

    key: str
    state: State
    objective: str
    digest: str = ""
    test_digest: str | None = None
    """The dataset that `test` was measured on, if it was another."""
    config: dict[str, Any] = field(default_factory=dict)
    """Every setting, dotted, as the run used it."""
    val: Scores = field(default_factory=dict)
    test: Scores = field(default_factory=dict)
    left_out: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For `val` and `test`, the scores without each group of subjects: see `breakdown`."""
    info: dict[str, Any] = field(default_factory=dict)
    """The `info` of the best checkpoint."""
    steps: int = 0
    seconds: float = 0.0
    ended: float = 0.0
    """Seconds since the epoch."""
    error: str | None = None
    traceback: str | None = None
    plugins: list[PluginRef] = field(default_factory=list)
    inputs: dict[str, Any] = field(default_factory=dict)
    """Hashes of the body model and of the checkpoint that it started from."""
    signatures: dict[str, str] = field(default_factory=dict)
    """For each metric, a hash of its settings and of a plugin's code."""
    source: str | None = None
    """The run that was trained, if this one only scored its checkpoint."""
    code: str = ""
    """The version of casa that ran it."""
    files: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The `size` and `sha256` of each file of the run."""

    @classmethod
    def of(cls, job: Job, state: State, **details: Any) -> Self:
        """The result of a job that has just ended."""
        details = {
            "test_digest": job.test_digest,
            "config": job.settings,
            "plugins": job.plugins,
            "ended": time.time(),
            **details,
        }
        return cls(key=job.key, objective=job.objective, digest=job.digest, state=state, **details)

    @property
    def score(self) -> float | None:
        """The validation objective of the stored checkpoint: what every choice is made on."""
        return self.val.get(self.objective) if self.state == "finished" else None
