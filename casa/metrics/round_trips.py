"""The metrics that need no labels: from a frame to another recording, and back."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from casa.config import DataConfig
from casa.data.dataset import Dataset, Recording
from casa.metrics import crops
from casa.metrics.labels import has_pair
from casa.metrics.registry import register
from casa.metrics.sampling import pairs
from casa.metrics.terms import Terms
from casa.preprocess.normalize import Normalizer, flat

if TYPE_CHECKING:
    from casa.metrics.embedded import Embedded

_NEAR = 2  # change times: further off, a trip may have landed on a repetition
_UNLIKE = 0.9  # in spreads: so much further than the most alike frame, a stop is wrong
_TINY = 1e-6


class Trips(NamedTuple):
    """From frames of the crops of recording `start`, through recording `via`, to the whole one."""

    start: int
    via: int
    source: np.ndarray
    """The fractional frames of the whole recording that they set out from."""
    stop: np.ndarray
    landed: np.ndarray
    weights: np.ndarray


class Looks(NamedTuple):
    """What a recording's frames look like, whatever the model."""

    motion: np.ndarray
    """[T, E]: pose and velocity, with a mean of 0 and a spread of 1."""
    activity: np.ndarray
    change_time: float


@register(
    "match_error",
    "error of a round trip through another recording, where a repetition counts as right, in %",
    has_pair,
    order=19,
    lower_is_better=True,
    needs_labels=False,
)
def match_error(train: Embedded, held_out: Embedded) -> Terms | None:
    """A trip that lands near is off by time, and any other by looks: counting gains nothing.

    A way back can undo a mistake of the way there, such as left for right. So a trip is also wholly
    wrong if it stops at a frame that looks nothing like its source, although another one does.
    """
    from casa.metrics.kernels.neighbours import as_points, nearest_in

    looks, all_trips = _looks(tuple(held_out.recordings)), held_out.derived(_round_trips)
    points = as_points([own.motion for own in looks], np.float32)
    asked = [(points[trips.start], trips.source.round().astype(int)) for trips in all_trips]
    most_alike = nearest_in(points, np.array([trips.via for trips in all_trips]), asked)
    errors = []
    for trips, (_, source), best in zip(all_trips, asked, most_alike, strict=True):
        own, other = looks[trips.start], looks[trips.via].motion
        back, there, least = np.linalg.norm(
            [own.motion[trips.landed], other[trips.stop], other[best]] - own.motion[source], axis=2
        )
        gap = np.abs(trips.landed - trips.source) / own.change_time
        off = np.where(gap < _NEAR, gap, back)
        error = np.where(there > least + _UNLIKE, 1, off.clip(max=1))
        weights = trips.weights * own.activity[source]
        errors.append((trips.start, trips.via, 100 * error @ weights / weights.sum()))
    return Terms.of_pairs(len(held_out), errors)


@register(
    "cycle_error",
    "error of a round trip from a warped crop through another recording, in %",
    has_pair,
    order=20,
    lower_is_better=True,
    needs_labels=False,
)
def cycle_error(train: Embedded, held_out: Embedded) -> Terms | None:
    errors = [
        (start, via, 100 * np.abs(landed - source) @ weights / len(held_out.embeddings[start]))
        for start, via, source, _, landed, weights in held_out.derived(_round_trips)
    ]
    return Terms.of_pairs(len(held_out), errors)


def _round_trips(held_out: Embedded) -> list[Trips]:
    """Each way goes to the nearest frame. Where there are many frames, a pair takes a sample."""
    from casa.metrics.kernels.neighbours import as_points, nearest_in

    count = len(held_out)
    sources = crops.crop_sources([len(embedding) for embedding in held_out.embeddings])
    pieces = zip(held_out.recordings, sources, strict=True)
    embedded = iter(held_out.embed([crops.retime(r, crop) for r, own in pieces for crop in own]))
    joined = [np.concatenate([next(embedded) for _ in own]) for own in sources]
    both = as_points([*held_out.embeddings, *joined], np.float32)
    whole, cropped = both[:count], both[count:]

    chosen = pairs(count)
    starts, vias = np.ravel(chosen), np.ravel(np.fliplr(chosen))
    trips = crops.trips(sources, starts)
    outward = [(cropped[start], frames) for start, (frames, _) in zip(starts, trips, strict=True)]
    there = nearest_in(whole, vias, outward)
    back = nearest_in(
        whole, starts, [(whole[via], own) for via, own in zip(vias, there, strict=True)]
    )
    truth = [np.concatenate(own) for own in sources]
    return [
        Trips(start, via, truth[start][frames], stop, landed, weights)
        for start, via, (frames, weights), stop, landed in zip(
            starts.tolist(), vias.tolist(), trips, there, back, strict=True
        )
    ]


@lru_cache(maxsize=2)  # every validation and run of a sweep meets the same recordings
def _looks(recordings: tuple[Recording, ...]) -> list[Looks]:
    """No setting has a say in these, so that all arms are measured with one ruler."""
    from casa.align.activity import activity
    from casa.align.motion import change_time, with_velocity
    from casa.align.timebase import smooth

    bare = tuple(Recording(str(n), r.positions, r.joints) for n, r in enumerate(recordings))
    dataset = Dataset("held out", bare, bare[0].joints, recordings[0].parents)
    normalizer, looks = Normalizer.for_dataset(dataset, DataConfig(normalize="recording")), []
    for recording in recordings:
        poses = flat(normalizer(recording))
        level = activity(poses)
        change = change_time(poses, level)
        centred = smooth(poses, int(change / 8)) - np.average(poses, 0, level)
        motion = with_velocity(centred, max(1, round(change / 4)))
        spread = np.sqrt(np.average(np.square(motion).sum(1), weights=level))
        looks.append(Looks(motion / (spread + _TINY), level, change))
    return looks
