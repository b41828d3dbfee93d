"""Two aligned recordings, with all that a picture of them shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from casa.data.dataset import Dataset, Recording

_JUMP_FRAMES, _JUMP_SHARE = 3, 0.02  # a step forward in B that is longer than both is a jump


class Moment(NamedTuple):
    name: str
    frame: int


class Carried(NamedTuple):
    """An event of A: where the path takes it in B, and where B has it. None where there is none."""

    name: str
    frame: int
    landed: int | None
    true: int | None


@dataclass(frozen=True, eq=False)
class Side:
    recording: Recording
    dataset: Dataset
    """It names the recording's labels."""
    embedding: np.ndarray

    @property
    def moments(self) -> list[Moment]:
        return moments_of(self.recording, self.dataset)


@dataclass(frozen=True, eq=False)
class Pairing:
    a: Side
    b: Side
    path: np.ndarray
    """int [P, 2], sorted by A. It may jump, and leave frames out."""
    title: str = ""

    @property
    def lengths(self) -> tuple[int, int]:
        return len(self.a.recording), len(self.b.recording)

    @cached_property
    def steps(self) -> np.ndarray:
        """Rows (frame of A, frame of B, stretch) for all of A; -1 for B where there is no match.

        A stretch is a run of matched or of unmatched frames that has no jump in it.
        """
        frames_a, frames_b = self.lengths
        alone = np.setdiff1d(np.arange(frames_a), self.path[:, 0])
        rows = np.concatenate([self.path, np.stack([alone, np.full_like(alone, -1)], axis=1)])
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        moves = np.diff(rows[:, 1])
        jumps = (moves < 0) | (moves > max(_JUMP_FRAMES, _JUMP_SHARE * frames_b))
        breaks = jumps | np.diff(rows[:, 1] < 0)
        return np.column_stack([rows, np.concatenate([[0], breaks.cumsum()])])

    @property
    def stretches(self) -> list[np.ndarray]:
        return np.split(self.steps[:, :2], 1 + np.flatnonzero(np.diff(self.steps[:, 2])))

    @property
    def carried(self) -> list[Carried]:
        """Of an event that recurs in B, the occurrence nearest to where it lands counts as true."""
        found, in_b = [], self.b.moments
        for name, frame in self.a.moments:
            matches = self.path[self.path[:, 0] == frame, 1]
            landed = round(matches.mean()) if len(matches) else None
            alike = [moment.frame for moment in in_b if moment.name == name]
            if landed is not None and alike:
                alike = [alike[np.abs(np.array(alike) - landed).argmin()]]
            found.append(Carried(name, frame, landed, alike[0] if len(alike) == 1 else None))
        return found

    def distances(self, most: int) -> np.ndarray:
        """[B, A] between the embeddings, thinned to `most` frames a side."""
        x, y = (
            side.embedding[:: -(-len(side.embedding) // most)].astype(np.float64)
            for side in (self.a, self.b)
        )
        return np.sqrt(np.abs((y * y).sum(1)[:, None] + (x * x).sum(1) - 2 * y @ x.T))


def moments_of(recording: Recording, dataset: Dataset) -> list[Moment]:
    """Its events, or else its marks, or else the starts of its steps, in time order."""
    if recording.events is not None and dataset.event_names:
        events = zip(dataset.event_names, recording.events.tolist(), strict=False)
        return [Moment(name, frame) for name, frame in events if frame >= 0]
    if recording.marks is not None:
        return [Moment(dataset.mark_names[kind], frame) for frame, kind in recording.marks.tolist()]
    if (phases := recording.phases) is None:
        return []
    starts = np.flatnonzero((np.diff(phases, prepend=-1) != 0) & (phases >= 0)).tolist()
    return [Moment(phase_name(dataset, phases[start]), start) for start in starts]


def phase_name(dataset: Dataset, phase: int) -> str:
    if phase < len(dataset.phase_names):
        return dataset.phase_names[phase]
    events = dataset.event_names
    if events and phase <= len(events):
        return f"from {events[phase - 1]}" if phase else f"before {events[0]}"
    marks = dataset.mark_names
    if marks and all(recording.phases is None for recording in dataset.recordings):
        return f"from {marks[phase]}" if phase < len(marks) > 1 else f"quarter {phase + 1}"
    return f"phase {phase}"
