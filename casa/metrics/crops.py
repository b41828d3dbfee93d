"""The cropped and retimed copies of a recording that round trips start from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from casa.data.dataset import Recording
from casa.metrics import sampling

CROPS_PER_RECORDING = 4
MIN_CROPS = 32


def crop_sources(lengths: Sequence[int]) -> list[list[np.ndarray]]:
    """For each recording, several crops, each as the fractional frames that it shows."""
    count = max(CROPS_PER_RECORDING, -(-MIN_CROPS // len(lengths)))
    random = np.random.default_rng(sampling.SEED)
    return [[_draw(length, random) for _ in range(count)] for length in lengths]


def trips(
    sources: Sequence[Sequence[np.ndarray]], starts: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each of the recordings `starts`: frames of its joined crops, and weights that sum to 1.

    Every crop counts the same. A sample is evenly spaced, from another offset each time.
    """
    most = max(sampling.FEWEST_ROUND_TRIPS, sampling.MAX_LOOKUPS // len(starts))
    weights = [
        np.concatenate([np.full(len(source), 1 / len(source) / len(own)) for source in own])
        for own in sources
    ]
    shares, equal = [own.cumsum()[:-1] for own in weights], np.broadcast_to(1 / most, most)
    offsets = np.random.default_rng(sampling.SEED).random(len(starts))
    return [
        (np.arange(len(weights[start])), weights[start])
        if len(weights[start]) <= most
        else (shares[start].searchsorted((np.arange(most) + offset) / most), equal)
        for start, offset in zip(starts, offsets, strict=True)
    ]


def retime(recording: Recording, source: np.ndarray) -> Recording:
    """The recording at fractional frames, without labels. Gaps stay as wide as they were."""
    positions = recording.positions
    before = source.astype(int)
    start, stop = positions[before], positions[np.minimum(before + 1, len(positions) - 1)]
    start, stop = np.where(np.isnan(start), stop, start), np.where(np.isnan(stop), start, stop)
    moved = start + (source - before).astype(np.float32)[:, None, None] * (stop - start)
    if np.isnan(moved).all():  # the crop lies inside a gap, where the skeleton stands still
        seen = np.flatnonzero(~np.isnan(positions).all(axis=(1, 2)))
        moved[:] = positions[seen[np.abs(seen - source[0]).argmin()]]
    return replace(recording, positions=moved, events=None, phases=None, marks=None, pose=None)


def _draw(length: int, random: np.random.Generator) -> np.ndarray:
    share = random.uniform(0.6, 1)
    start = random.uniform(0, 1 - share)
    frames = max(2, round(share * length * 2 ** random.uniform(-0.6, 0.6)))
    knots = 2 ** random.uniform(-0.6, 0.6, size=5)
    travelled = np.cumsum(np.interp(np.linspace(0, 4, frames - 1), np.arange(5), knots))
    return (start + share * np.append(0, travelled / travelled[-1])) * (length - 1)
