"""What a trained model and a baseline have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from casa.config import Config
from casa.data.dataset import Dataset, Recording, as_positions, unnamed
from casa.errors import InputError
from casa.preprocess.normalize import Normalizer, flat
from casa.util import file_kinds

if TYPE_CHECKING:
    from casa.align.flexible import Match
    from casa.aligner.stream import Stream
    from casa.data.seen import Seen

Motion = Recording | np.ndarray
"""A recording, or raw positions [frames, joints, dims] in the model's joint order and rate."""


class Aligner(ABC):
    seen: Seen | None = None
    """What it was trained and chosen on. None for a baseline, and a checkpoint from before 0.3."""

    def __init__(
        self, config: Config, normalizer: Normalizer | None, info: dict[str, Any] | None = None
    ) -> None:
        self.config, self.normalizer, self.info = config, normalizer, info or {}

    def embed(self, recording: Motion, online: bool = False) -> np.ndarray:
        """One row for each of the recording's own frames: float32 [T, E]."""
        return self.embed_all([recording], online)[0]

    def embed_all(self, recordings: Sequence[Motion], online: bool = False) -> list[np.ndarray]:
        """`embed` for each. With `online`, a frame is embedded from the frames so far only."""
        if not recordings:
            return []
        normalizer = self.normalizer_for(recordings[0])
        rates = [r.fps if isinstance(r, Recording) else None for r in recordings]
        if not online:
            return self.embed_poses([flat(normalizer(r)) for r in recordings], rates)
        embeddings = []
        for recording, fps in zip(recordings, rates, strict=True):
            stream = normalizer.causal()
            poses = flat(np.stack([stream.push(frame) for frame in normalizer.select(recording)]))
            memory = self.memory(fps) or len(poses)
            histories = [poses[max(0, t - memory) : t] for t in range(1, len(poses) + 1)]
            embeddings.append(self.embed_last(histories, fps))
        return embeddings

    def align(
        self, a: Motion, b: Motion, method: str | None = None, partial: bool | None = None
    ) -> np.ndarray:
        """Matching frames [P, 2] of `a` and `b`, by `flexible`, `dtw` or `nearest`.

        The default is `flexible`: steps may repeat, be skipped or change their order, and a frame
        of `a` with no counterpart has no row. Giving `partial` asks for DTW: of one recording as
        a part of the other if true, and from end to end if false.
        """
        from casa.align import align

        method = method or ("flexible" if partial is None else "dtw")
        first, second = self.embed_all([a, b])
        if partial:
            return align(self.unplaced(first), self.unplaced(second), method, partial)
        if method == "flexible":
            return self.match(first, second, (a, b)).path
        return align(first, second, method)

    def match(self, a: np.ndarray, b: np.ndarray, recordings: Sequence[Motion] = ()) -> Match:
        """The flexible alignment of two of this model's embeddings.

        If just one of the `recordings` that they come from moves at all, nothing matches.
        """
        from casa.align import check_embeddings
        from casa.align.flexible import Clip, Match
        from casa.preprocess.jitter import only_jitters

        check_embeddings(a, b)
        raw = (r.positions if isinstance(r, Recording) else as_positions(r) for r in recordings)
        unrelated = sum(map(only_jitters, raw)) == 1
        return Match(Clip(self.unplaced(a), a), Clip(self.unplaced(b), b), unrelated)

    def memory(self, fps: float | None) -> int | None:
        """How many of the latest frames an online embedding reads. None for all so far."""
        return None

    def unplaced(self, embedding: np.ndarray) -> np.ndarray:
        """The embedding without its place on a timeline, which is less sure for a fragment."""
        return embedding

    def stream(self, reference: Motion, fps: float | None = None) -> Stream:
        """Follow live frames, at `fps` or the model's own rate, through `reference`."""
        from casa.aligner.stream import Stream

        return Stream(self, reference, fps)

    def to_bytes(self) -> bytes:
        raise InputError("a baseline has no checkpoint: load it by its name")

    def save(self, path: str | PathLike[str]) -> None:
        """Write a checkpoint. A file of that name is replaced only if it is one."""
        from casa.data.outputs import Output

        Output(path, file_kinds.CHECKPOINT).write(self.to_bytes())

    def normalizer_for(self, example: Motion) -> Normalizer:
        """A baseline that was given no dataset takes the skeleton of what it is shown."""
        if self.normalizer:
            return self.normalizer
        if not isinstance(example, Recording):
            positions = as_positions(example)
            example = Recording("the array", positions, unnamed(positions.shape[1]))
        dataset = Dataset(example.name, (example,), example.joints)
        return Normalizer.for_dataset(dataset, self.config.data)

    @abstractmethod
    def embed_poses(
        self, recordings: Sequence[np.ndarray], rates: Sequence[float | None]
    ) -> list[np.ndarray]:
        """Embed normalised poses [T, features]."""

    @abstractmethod
    def embed_last(self, histories: Sequence[np.ndarray], fps: float | None) -> np.ndarray:
        """Embed the last frame of each run of normalised poses: [len(histories), E]."""
