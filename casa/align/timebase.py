"""The rate at which a model sees motion."""

from dataclasses import dataclass

import numpy as np

_SAME_RATE = 0.01  # 29.97 and 30 frames a second are one rate


@dataclass(frozen=True)
class Timebase:
    """Recordings are resampled to `fps`, and the network reads every `stride`-th frame."""

    fps: float | None
    stride: int = 1

    @classmethod
    def fitting(cls, fps: float | None, frames: float, active: float, window: int) -> "Timebase":
        """The stride at which a recording of `frames` fills at most two thirds of a window.

        It is up to four times finer, for as long as the `active` frames fill less than a third.
        """
        span = np.clip(2 * active, frames / 4, frames)
        return cls(fps, int(np.ceil(span * 1.5 / window)))

    def times(self, frames: int, fps: float | None) -> np.ndarray:
        """A recording's fractional frames at this rate, from its first to its last."""
        if (ratio := self._ratio(fps)) == 1 or frames == 1:
            return np.arange(frames, dtype=np.float64)
        return np.linspace(0, frames - 1, max(2, round((frames - 1) * ratio) + 1))

    def own_frames(self, rows: int, fps: float | None) -> int:
        """The frames at `fps` that give the network so many rows."""
        return max(1, round(rows * self.stride / self._ratio(fps)))

    def resample(self, values: np.ndarray, fps: float | None) -> np.ndarray:
        """`values` [T, F] at this rate, averaged over the frames that the network will skip."""
        times = self.times(len(values), fps)
        skipped = self.stride * len(values) / len(times)
        return stretch(smooth(values, int(skipped // 2)), len(times))

    def _ratio(self, fps: float | None) -> float:
        ratio = self.fps / fps if self.fps and fps else 1.0
        return 1.0 if abs(ratio - 1) < _SAME_RATE else ratio


def stretch(values: np.ndarray, frames: int) -> np.ndarray:
    """`values` [T, F], linearly interpolated to `frames` rows with the same first and last."""
    if frames == len(values):
        return values
    return rows_at(values, np.linspace(0, len(values) - 1, frames))


def rows_at(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """`values` [T, F] at fractional rows."""
    low = times.astype(int)
    high = np.minimum(low + 1, len(values) - 1)
    return values[low] + (times - low).astype(np.float32)[:, None] * (values[high] - values[low])


def smooth(values: np.ndarray, radius: int) -> np.ndarray:
    """Each row as the mean of those within `radius`."""
    if not radius:
        return values
    sums = np.pad(values, ((radius + 1, radius), (0, 0)), "edge").cumsum(0, dtype=np.float64)
    return ((sums[2 * radius + 1 :] - sums[: len(values)]) / (2 * radius + 1)).astype(np.float32)
