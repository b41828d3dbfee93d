"""Carry steps: each labelled recording gives every frame the step of its match, as a vote."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from casa.align.flexible import Match, middle_matches
from casa.align.timebase import smooth
from casa.aligner.labeling.batch import Batch
from casa.aligner.labeling.labels import Finding, Label
from casa.data.dataset import Recording

_REFERENCES = 10
_SMOOTHING = 0.5  # of a short step's length, over which votes are averaged
_UNMATCHED = 0.5  # what a recording with no match counts for, as a vote for no step


def carry_steps(batch: Batch, names: Sequence[str]) -> list[Label]:
    given = {i: r.phases for i, r in enumerate(batch.recordings) if r.phases is not None}
    labelled = np.array(list(given))
    labels = []
    for target, recording in enumerate(batch.each("labelling", batch.recordings)):
        if target in given:
            own = _steps(given[target], np.ones(len(recording)), names)
            labels.append(Label.of(recording, own, given=True))
            continue
        voters = batch.nearest(target, labelled, _REFERENCES).tolist()
        if not voters or batch.only_jitters(target):
            labels.append(Label.of(recording, [], given=False))
            continue
        clip, frames = batch.clip(target), np.arange(len(recording))
        votes = np.zeros((len(clip), len(names) + 1), np.float32)  # the last is for no step
        for voter in voters:
            match = Match(clip, batch.reference(voter))
            matches = middle_matches(match.path, len(clip))
            steps = np.where(matches < 0, -1, np.maximum(given[voter][matches], -1))
            votes[frames, steps] += np.where(matches < 0, _UNMATCHED, 1)
        lengths = [
            np.diff(_borders(given[v])) * _rate(recording, batch.recordings[v]) for v in voters
        ]
        short = np.quantile(np.concatenate(lengths), 0.25)
        votes = smooth(votes, int(_SMOOTHING * short) // 2)
        phases = votes.argmax(1)
        sureness = votes.max(1) / len(voters)
        findings = _steps(np.where(phases < len(names), phases, -1), sureness, names)
        labels.append(Label.of(recording, findings, given=False))
    return labels


def _rate(recording: Recording, other: Recording) -> float:
    return recording.fps / other.fps if recording.fps and other.fps else 1.0


def _borders(phases: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], 1 + np.flatnonzero(np.diff(phases)), [len(phases)]])


def _steps(phases: np.ndarray, sureness: np.ndarray, names: Sequence[str]) -> list[Finding]:
    borders = _borders(phases).tolist()
    return [
        Finding(names[phases[start]], start, stop - 1, float(sureness[start:stop].mean()))
        for start, stop in pairwise(borders)
        if phases[start] >= 0
    ]
