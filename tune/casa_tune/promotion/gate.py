"""Choosing the run to promote, and the reasons to refuse it. Only validation scores count here."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from casa.aligner import load_model
from casa.aligner.base import Aligner
from casa.config import restore
from casa.data.dataset import Dataset, Recording
from casa.data.seen import Seen, new_to, scorable
from casa.data.splits import PAIR, split
from casa.errors import InputError
from casa.metrics.scoring import score
from casa_tune.reporting.model import Report, Row, Section
from casa_tune.reporting.text import plain
from casa_tune.store import MODEL, Store, run_path
from casa_tune.store.inputs import stored_plugins
from casa_tune.store.ledger import Version
from casa_tune.store.promoted import plugins_of
from casa_tune.store.records import Result
from casa_tune.tally import ranked_runs

TIE = 1e-6


@dataclass(frozen=True)
class Candidate:
    row: Row
    result: Result
    score: float
    """The validation objective."""
    passed_over: int
    """Better seeds whose checkpoints were cleaned away."""

    def is_worse_than(self, other: float) -> bool:
        loss = self.row.cell.scale.loss
        return loss(self.score) > loss(other) + TIE

    def beside(self, name: str, other: float) -> str:
        return (
            f"validation {self.result.objective} {self.score:.3f}, against {other:.3f} for {name}"
        )


def choose(report: Report, section: Section, arm: str | None, store: Store) -> Candidate | None:
    """The best run of `arm`, or of the best arm. None if none of them has finished."""
    row = section.best if arm is None else _named(section, arm)
    if row and report.plan.folds:  # The folds choose the arm, and the ordinary split has its model.
        place = (row.cell.target, row.arm)
        row = replace(row, cells=[c for c in report.plan.reserves if (c.target, c.arm) == place])
    runs = ranked_runs(row.cell, report.results) if row else []
    if row and not runs and report.plan.folds and section.best and section.best.arm != row.arm:
        raise InputError(
            f"under `folds` only the best arm, {plain(section.best.arm)}, is trained to promote. "
            f"To promote {plain(row.arm)}, run the spec with --set folds=off"
        )
    if row is None or not runs:
        return None
    kept = (rank for rank, run in enumerate(runs) if store.size(run_path(run.key, MODEL)))
    rank = next(kept, 0)
    return Candidate(row, runs[rank], runs[rank].score or 0.0, rank)


def unfinished(report: Report, section: Section) -> list[str]:
    """A diverged run has ended for good, so it holds nothing up."""
    if report.plan.searching:
        return ["the search has not finished, so its finalists are not known yet"]
    target = section.rows[0].cell.target
    keys = {key for cell in report.plan.cells if cell.target == target for key in cell.keys}
    states = [report.results[key].state if key in report.results else "missing" for key in keys]
    counts = {state: states.count(state) for state in ("missing", "failed", "pruned")}
    if not any(counts.values()):
        return []
    left = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
    return [f"the sweep is unfinished: {left} of {len(keys)} runs; `casa run` finishes it"]


def behind_baselines(report: Report, candidate: Candidate) -> list[str]:
    refusals = []
    for name, key in candidate.row.cell.baselines.items():
        bar = report.results[key].score if key in report.results else None
        if bar is None:
            refusals.append(f"the {name} baseline has no validation score; `casa run` gives it one")
        elif candidate.is_worse_than(bar):
            refusals.append(f"it is worse than the {name} baseline: {candidate.beside(name, bar)}")
    return refusals


def against_holder(
    candidate: Candidate, dataset: Dataset, holder: Version, name: str, store: Store
) -> tuple[bool, str]:
    """Whether the candidate may replace `holder`, and why.

    Both are scored on the candidate's validation recordings that neither was trained on. If too few
    are left, all count, which favours the holder: a win still stands, but a loss shows nothing.
    """
    plugins = stored_plugins(store, candidate.result.plugins)
    own = load_model(store.model(candidate.result.key), plugins)
    rival = load_model(holder.checkpoint(store), plugins_of(store, holder))
    config, objective = restore(candidate.result.config, plugins), candidate.result.objective
    splits = split(dataset, config.data)

    def measure(model: Aligner, recordings: Sequence[Recording]) -> float | None:
        return score(model, splits.train, recordings, config, [objective])[objective]

    validation = scorable(own, dataset, splits, "validation").recordings
    try:
        new = validation
        if splits.validation != splits.train:  # else the candidate trained on them too
            seen = rival.seen or _seen_by(rival, store.dataset(holder.digest))
            new = new_to(seen, dataset, validation, "validation")
        if new != validation and len(new) >= PAIR and (mine := measure(own, new)) is not None:
            candidate, scored = replace(candidate, score=mine), new
        else:
            scored = validation
        bar = measure(rival, scored)
    except InputError as error:
        return False, f"it cannot be compared with {name}: {error}"
    assert bar is not None  # the candidate has a score on these very recordings
    figures, unfair = candidate.beside(name, bar), scored != new
    overlap = (
        f"{name} trained on {len(validation) - len(new)} of the {len(validation)} "
        "validation recordings or their subjects"
    )
    if new != validation:
        figures += f", although {overlap}" if unfair else f"; {overlap}, which were left out"
    if not candidate.is_worse_than(bar):
        return True, f"it is no worse: {figures}"
    if unfair:
        return False, f"{overlap}, so the two cannot be compared fairly"
    return False, f"it is worse than {name}: {figures}"


def _seen_by(model: Aligner, dataset: Dataset) -> Seen:
    """For a checkpoint from before 0.3, from the dataset that the store has kept."""
    joints = model.normalizer_for(dataset.recordings[0]).joints
    return Seen.of(dataset, split(dataset, model.config.data), joints)


def _named(section: Section, arm: str) -> Row:
    for row in section.rows:
        if row.arm == arm:
            return row
    names = difflib.get_close_matches(arm, [row.arm for row in section.rows], n=8, cutoff=0)
    listed = "; ".join(map(plain, names))
    raise InputError(f"there is no arm {arm!r}. The nearest names are: {listed}")
