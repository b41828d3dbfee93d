"""A trained model: its normalisation, frame rate and network, and their checkpoint."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from torch import Tensor

from casa import checkpoint
from casa.aligner import Aligner
from casa.config import Config, flatten, resolve
from casa.encoder import Encoder
from casa.model import Network
from casa.normalize import Normalizer
from casa.timebase import Timebase, stretch

_HISTORIES = 64  # resampled at a time, which bounds memory in online mode


class TrainedModel(Aligner):
    normalizer: Normalizer

    def __init__(
        self,
        config: Config,
        normalizer: Normalizer,
        timebase: Timebase,
        network: Network,
        weights: Tensor,
        info: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(config, normalizer, info)
        self.timebase = timebase
        self.encoder = Encoder(network, weights, timebase.stride)

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "TrainedModel":
        header, arrays = checkpoint.load("model", data, name)
        config, normalizer = resolve(header["settings"]), Normalizer.from_json(header["normalizer"])
        network = Network(config, len(normalizer.joints) * normalizer.dims)
        weights = network.layout.pack(arrays)
        return cls(
            config, normalizer, Timebase(**header["timebase"]), network, weights, header["info"]
        )

    def to_bytes(self) -> bytes:
        header = {
            "settings": flatten(self.config),
            "normalizer": self.normalizer.to_json(),
            "timebase": asdict(self.timebase),
            "info": self.info,
        }
        return checkpoint.dump(
            "model", header, self.encoder.network.layout.unpack(self.encoder.flat)
        )

    def embed_poses(
        self, recordings: Sequence[np.ndarray], rates: Sequence[float | None]
    ) -> list[np.ndarray]:
        resampled = list(map(self.timebase.resample, recordings, rates))
        embedded = zip(self.encoder(resampled), recordings, strict=True)
        return [stretch(embedding, len(poses)) for embedding, poses in embedded]

    def embed_last(self, histories: Sequence[np.ndarray], fps: float | None) -> np.ndarray:
        stride, rows = self.timebase.stride, []
        for start in range(0, len(histories), _HISTORIES):
            resampled = [
                self.timebase.resample(h, fps) for h in histories[start : start + _HISTORIES]
            ]
            ending_now = [poses[(len(poses) - 1) % stride :: stride] for poses in resampled]
            rows += [embedding[-1].copy() for embedding in self.encoder.sequences(ending_now)]
        return np.stack(rows)
