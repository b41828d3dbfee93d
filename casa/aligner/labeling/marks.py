"""Carry events that recur: every foot strike of a trial, or every repetition of a set.

A recording is aligned flexibly with the labelled ones. A mark is found where at least half of them
agree on it, and where it fits the order of the marks. Then its timing is sharpened.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from casa.aligner.labeling.batch import KEPT_CLIPS, Batch
from casa.aligner.labeling.events import carry_events
from casa.aligner.labeling.labels import Finding, Label
from casa.aligner.labeling.order import cycle_of, in_order
from casa.aligner.labeling.timing import Dynamics, Timer, cycle_length
from casa.aligner.labeling.votes import Candidate, Voter, candidates
from casa.preprocess.normalize import flat

_REFERENCES = 6
_TEACHERS = 24  # labelled recordings that the timing is learnt from
_DISSENT = 0.49  # a candidate is worth its support less this


def carry_marks(batch: Batch, names: Sequence[str]) -> list[Label]:
    recordings = batch.recordings
    findings: dict[int, list[Finding]] = {}
    given = {index: r.marks for index, r in enumerate(recordings) if r.marks is not None}
    for action in dict.fromkeys(recording.action for recording in recordings):
        teachers = {i: marks for i, marks in given.items() if batch.may_show(i, action)}
        targets = [i for i, r in enumerate(recordings) if r.action == action and i not in given]
        if teachers and targets:
            findings |= _Carrier(batch, teachers, names).carry(targets)
    for index, marks in given.items():
        findings[index] = [Finding(names[kind], at, at, 1.0) for at, kind in marks.tolist()]
    return [Label.of(r, findings.get(i, []), i in given) for i, r in enumerate(recordings)]


class _Carrier:
    """For the recordings of one action. Kinds are numbered among those that it has."""

    def __init__(self, batch: Batch, given: dict[int, np.ndarray], names: Sequence[str]) -> None:
        kinds = np.unique(np.concatenate(list(given.values()))[:, 1])
        self._batch, self._names = batch, [names[kind] for kind in kinds]
        self._given = {
            index: np.column_stack([marks[:, 0], np.searchsorted(kinds, marks[:, 1])])
            for index, marks in given.items()
        }
        self._labelled = np.array(list(given))
        sequences = [marks[:, 1] for marks in self._given.values()]
        self._counts = np.array([np.bincount(own, minlength=len(kinds)) for own in sequences])
        self._places = cycle_of(sequences, len(kinds))
        self._voter = lru_cache(KEPT_CLIPS)(lambda i: Voter.of(batch.clip(i), self._given[i], i))

    def carry(self, targets: list[int]) -> dict[int, list[Finding]]:
        found = {target: self._found(target) for target in self._batch.each("labelling", targets)}
        # A model has a timeline only for an action that is done once, not for a cycle of many.
        has_timeline = self._batch.reference(self._labelled[0]).has_timeline
        if has_timeline and self._places is not None and self._counts.max() == 1:
            return self._set_by_set(found, self._places)
        return {target: self._timed(target, own) for target, own in found.items()}

    def _found(self, target: int) -> list[Candidate]:
        batch, having = self._batch, self._counts > 0
        if batch.only_jitters(target):
            return []
        references, clip = (
            batch.references(target, self._labelled, having, _REFERENCES),
            batch.clip(target),
        )
        votes = [vote for index in references for vote in self._voter(index).votes(clip)]
        found = candidates(votes, having[np.searchsorted(self._labelled, references)].sum(0))
        found = [candidate for candidate in found if -0.5 < candidate.frame < len(clip) - 0.5]
        if self._places is None or not found:
            return found
        _, kinds, supports, _ = map(np.array, zip(*found, strict=True))
        kept = in_order(self._places[kinds], supports - _DISSENT, len(self._names))
        return [found[index] for index in kept]

    def _timed(self, target: int, found: list[Candidate]) -> list[Finding]:
        if not found:
            return []
        frames, kinds, _, confidences = map(np.array, zip(*found, strict=True))
        if (cycle := cycle_length(frames, kinds)) and self._timers:
            dynamics = self._dynamics(target, cycle)
            for kind, timer in self._timers.items():
                frames[kinds == kind] = timer.sharpen(dynamics, frames[kinds == kind])
        whole = frames.round().astype(int).clip(0, len(self._batch.recordings[target]) - 1).tolist()
        rows = zip(kinds, whole, confidences.tolist(), strict=True)
        return [Finding(self._names[kind], at, at, sure) for kind, at, sure in rows]

    @cached_property
    def _timers(self) -> dict[int, Timer]:
        teachers = [
            (self._dynamics(index, cycle), marks)
            for index, marks in list(self._given.items())[:_TEACHERS]
            if (cycle := cycle_length(*marks.T))
        ]
        timers = {
            kind: Timer.learn([(own, marks[marks[:, 1] == kind, 0]) for own, marks in teachers])
            for kind in range(len(self._names))
        }
        return {kind: timer for kind, timer in timers.items() if timer and timer.trust}

    def _dynamics(self, index: int, cycle: float) -> Dynamics:
        recording = self._batch.recordings[index]
        return Dynamics.of(flat(self._batch.model.normalizer_for(recording)(recording)), cycle)

    def _set_by_set(
        self, found: dict[int, list[Candidate]], places: np.ndarray
    ) -> dict[int, list[Finding]]:
        """Label each run through the action as a recording of its own, with the timeline's help."""
        batch, names = self._batch, [self._names[kind] for kind in places.argsort()]
        teachers, pieces = [], []
        for index, marks in self._given.items():
            events = np.full(len(names), -1)
            events[places[marks[:, 1]]] = marks[:, 0]
            teachers.append(replace(batch.recordings[index], events=events))
        for target, own in found.items():
            cuts = [
                round((last.frame + first.frame) / 2)
                for last, first in pairwise(own)
                if places[first.kind] <= places[last.kind]
            ]
            borders = sorted({0, *cuts, len(batch.recordings[target])}) if own else []
            pieces += [(target, slice(*part)) for part in pairwise(borders)]
        recordings = [*teachers, *(batch.recordings[index].showing(part) for index, part in pieces)]
        labels = carry_events(Batch(batch.model, recordings, batch.progress), names)
        findings: dict[int, list[Finding]] = {target: [] for target in found}
        for (target, part), one in zip(pieces, labels[len(teachers) :], strict=True):
            frames = zip(names, (one.events + part.start).tolist(), one.events >= 0, strict=True)
            findings[target] += [
                Finding(n, at, at, one.confidence) for n, at, there in frames if there
            ]
        return findings
