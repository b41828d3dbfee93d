"""From a pose estimator's detections to one person's recording."""

from collections.abc import Sequence

import numpy as np

from casa.data.dataset import Recording
from casa.data.readers.placeholders import is_placeholder
from casa.data.wild import from_centre, middle
from casa.errors import InputError
from casa.util import limits

MIN_CONFIDENCE = 0.2
_REACH = 1.5  # how far a person moves between frames at most, in their own radii
_REACH_PER_MISS = 0.1
_CANDIDATES = 6
_STRAY = 8  # times as far from the centre as most joints are


def drop_unsure(points: np.ndarray, confidence: np.ndarray, least: float) -> np.ndarray:
    """Make gaps of the points under `least`. A confidence of 0 means no detection at all."""
    return np.where(((confidence < least) | (confidence <= 0))[..., None], np.nan, points)


def first_frame_note(first: int) -> list[str]:
    return [f"its first frame, {first}, counts as frame 0"] * (first > 1)


def to_recording(
    name: str,
    frames: np.ndarray,
    points: np.ndarray,
    joints: Sequence[str],
    fps: float | None = None,
    notes: Sequence[str] = (),
) -> Recording:
    """Detections [N, J, D] with their frame numbers [N]. Numbers left out become gaps."""
    if not len(frames):
        raise InputError("there are no frames")
    first = int(frames.min())
    frames = frames - first
    limits.check_recording(int(frames.max()) + 1, len(joints))
    notes = [*notes, *first_frame_note(first)]
    if np.array_equal(frames, np.arange(len(frames))):
        return Recording(name, points, tuple(joints), fps, notes=tuple(notes))
    positions = np.full((frames.max() + 1, *points.shape[1:]), np.nan)
    # A placeholder in the picture's corner would make a person look large.
    placed = np.where(is_placeholder(points)[..., None], np.nan, points)
    shown = np.isfinite(placed).all(-1).any(-1)
    frames, points = frames[shown], points[shown]
    crowd = np.bincount(frames, minlength=1)
    kept = _follow(frames, placed[shown]) if crowd.max() > 1 else np.arange(len(frames))
    if crowd.max() > 1:
        notes.append(
            f"up to {crowd.max()} people in {(crowd > 1).sum()} of {len(positions)} frames; "
            f"followed the most prominent, who is in {len(kept)}"
        )
    positions[frames[kept]] = points[kept]
    return Recording(name, positions, tuple(joints), fps, notes=tuple(notes))


def _follow(frames: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The detections of the person who is largest for longest. Files list people in any order."""
    tracker = _Tracker(frames, _without_strays(points))
    crowded = [place for place, group in enumerate(tracker.groups) if len(group) > 1]
    tracks: list[list[int]] = []
    for place in (crowded[len(crowded) // 2], crowded[0], crowded[-1], len(tracker.groups) // 2):
        group = tracker.groups[place]
        for seed in group[np.argsort(-tracker.prominence[group])[:_CANDIDATES]]:
            if not any(seed in track for track in tracks):
                tracks.append(tracker.track(place, seed))
    return np.array(max(tracks, key=lambda track: tracker.prominence[track].sum()))


def _without_strays(points: np.ndarray) -> np.ndarray:
    """One wild value must not make a bystander the largest, or end a track."""
    distances = from_centre(points, middle(points, 1))
    far = distances > _STRAY * middle(distances, 1, 0.75)[:, None]
    return np.where(far[..., None], np.nan, points)


class _Tracker:
    def __init__(self, frames: np.ndarray, points: np.ndarray) -> None:
        self.frames, self.points = frames, points
        order = np.argsort(frames, kind="stable")
        self.groups = np.split(order, np.flatnonzero(np.diff(frames[order])) + 1)
        self.centres = np.nanmean(points, axis=1)
        self.radii = np.sqrt(np.nanvar(points, axis=1).sum(-1))
        self.prominence = self.radii * np.isfinite(points[:, :, 0]).sum(1)

    def track(self, place: int, seed: int) -> list[int]:
        before, after = self.groups[:place][::-1], self.groups[place + 1 :]
        others = self.groups[place][self.groups[place] != seed]
        return [*self._trace(seed, others, before), seed, *self._trace(seed, others, after)]

    def _trace(self, last: int, others: np.ndarray, groups: list[np.ndarray]) -> list[int]:
        track, radius = [], self.radii[last]
        for group in groups:
            distances = self._distances(last, group)
            nearest, distance = group[distances.argmin()], distances.min()
            missed = abs(self.frames[nearest] - self.frames[last]) - 1
            someone_else = (
                len(others) and distance > radius / 2 > self._distances(nearest, others).min()
            )
            if distance <= radius * (_REACH + _REACH_PER_MISS * missed) and not someone_else:
                track.append(last := nearest)
                radius += (self.radii[last] - radius) / 10
            # Someone long gone must not lay claim to the place where they stood.
            others = group[group != last]
        return track

    def _distances(self, one: int, many: np.ndarray) -> np.ndarray:
        """Mean distance over the joints that both show, or else between their centres."""
        apart = np.linalg.norm(self.points[many] - self.points[one], axis=-1)
        shared = np.isfinite(apart).sum(1)
        centres = np.linalg.norm(self.centres[many] - self.centres[one], axis=-1)
        return np.where(shared, np.nansum(apart, axis=1) / np.maximum(shared, 1), centres)
