"""The aligners that need no training, which every table shows beside the arms."""

from collections.abc import Sequence

import numpy as np

from casa.align.motion import with_velocity
from casa.aligner.base import Aligner
from casa.config import Config
from casa.data.dataset import Dataset
from casa.preprocess.normalize import Normalizer

_RECENT = 256  # frames over which the velocity is scaled online


class Pose(Aligner):
    """The normalised pose itself."""

    def embed_poses(
        self, recordings: Sequence[np.ndarray], rates: Sequence[float | None]
    ) -> list[np.ndarray]:
        return list(recordings)

    def embed_last(self, histories: Sequence[np.ndarray], fps: float | None) -> np.ndarray:
        return np.stack([history[-1] for history in histories])

    def memory(self, fps: float | None) -> int:
        return 1


class Motion(Aligner):
    """The normalised pose and its velocity, which tells a way there from the way back."""

    def embed_poses(
        self, recordings: Sequence[np.ndarray], rates: Sequence[float | None]
    ) -> list[np.ndarray]:
        return list(map(with_velocity, recordings))

    def embed_last(self, histories: Sequence[np.ndarray], fps: float | None) -> np.ndarray:
        return np.stack([_last_with_velocity(history) for history in histories])

    def memory(self, fps: float | None) -> int:
        return _RECENT


def _last_with_velocity(poses: np.ndarray) -> np.ndarray:
    """The last pose, with the velocity of the latest frame that has both its neighbours."""
    last = with_velocity(poses)[max(0, len(poses) - 3)].copy()
    last[: poses.shape[1]] = poses[-1]
    return last


class Clock(Aligner):
    """The share of the recording gone by. Online, where its length is unknown, the time so far."""

    def embed_poses(
        self, recordings: Sequence[np.ndarray], rates: Sequence[float | None]
    ) -> list[np.ndarray]:
        return [np.linspace(0, 1, len(poses), dtype=np.float32)[:, None] for poses in recordings]

    def embed_last(self, histories: Sequence[np.ndarray], fps: float | None) -> np.ndarray:
        return np.array([[(len(history) - 1) / (fps or 1)] for history in histories], np.float32)


BASELINES: dict[str, type[Aligner]] = {"clock": Clock, "pose": Pose, "motion": Motion}


def baseline(name: str, dataset: Dataset, config: Config) -> Aligner:
    return BASELINES[name](config, Normalizer.for_dataset(dataset, config.data), {"baseline": name})
