"""A trained model: its normalisation, frame rate, network and timeline, and their checkpoint."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from casa.align.activity import activity
from casa.align.timebase import Timebase, stretch
from casa.align.timeline import Timeline, Track
from casa.aligner import checkpoint, plugin_models
from casa.aligner.base import Aligner
from casa.config import Config, flatten, restore
from casa.config.plugins import Plugin
from casa.data.seen import Seen
from casa.model import Network
from casa.model.embedder import Embedder
from casa.preprocess.normalize import Normalizer
from casa.util.threads import serial_numpy

_HISTORIES = 64  # resampled at a time, which bounds memory in online mode
_SPRING_BEFORE_0_3 = 0.15, 0.3


class TrainedModel(Aligner):
    normalizer: Normalizer

    def __init__(
        self,
        config: Config,
        normalizer: Normalizer,
        timebase: Timebase,
        embedder: Embedder,
        timeline: Timeline | None,
        info: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(config, normalizer, info)
        self.timebase, self.embedder, self.timeline = timebase, embedder, timeline
        self.online_window = config.data.window

    @classmethod
    def from_bytes(cls, data: bytes, name: str, plugins: tuple[Plugin, ...] = ()) -> "TrainedModel":
        header, arrays = checkpoint.load("model", data, name)
        config, normalizer = (
            restore(header["settings"], plugins),
            Normalizer.from_json(header["normalizer"]),
        )
        described = header.get("encoder")
        skeleton = plugin_models.skeleton_for(described, config, name) if described else None
        network = Network(config, len(normalizer.joints) * normalizer.dims, skeleton)
        if described:
            plugin_models.check_weights(config, network, arrays, name)
        timebase = Timebase(**header["timebase"])
        embedder = Embedder(network, network.layout.pack(arrays), timebase.stride)
        if described:
            plugin_models.check_sample(config, embedder, arrays["encoder.sample"], name)
        timeline = None
        if (template := arrays.get("timeline")) is not None:
            all_active = np.ones(len(template), np.float32)  # format 1 stores no activity
            track = Track(template, arrays.get("timeline.activity", all_active))
            timeline = Timeline(track, *header.get("spring", _SPRING_BEFORE_0_3))
        model = cls(config, normalizer, timebase, embedder, timeline, header["info"])
        model.online_window = header.get("online_window")  # before 0.3, the whole history
        if "seen" in header:
            model.seen = Seen.load(header["seen"], arrays)
        return model

    def to_bytes(self) -> bytes:
        header: dict[str, Any] = {
            "settings": flatten(self.config),
            "normalizer": self.normalizer.to_json(),
            "timebase": asdict(self.timebase),
            "info": self.info,
            "online_window": self.online_window,
        }
        arrays = self.embedder.network.layout.unpack(self.embedder.flat)
        if self.timeline:
            arrays["timeline"], arrays["timeline.activity"] = self.timeline.template
            header["spring"] = [self.timeline.stiffness, self.timeline.give]
        if not self.embedder.network.packed:
            header["encoder"], arrays["encoder.sample"] = plugin_models.describe_encoder(
                self.config, self.embedder
            )
        if self.seen:
            header["seen"], hashes = self.seen.dump()
            arrays |= hashes
        return checkpoint.dump("model", header, arrays)

    @serial_numpy()
    def embed_poses(
        self, recordings: Sequence[np.ndarray], rates: Sequence[float | None]
    ) -> list[np.ndarray]:
        resampled = list(map(self.timebase.resample, recordings, rates))
        placed = map(self._placed, self.embedder(resampled), resampled)
        return list(map(stretch, placed, map(len, recordings)))

    @serial_numpy()
    def embed_last(self, histories: Sequence[np.ndarray], fps: float | None) -> np.ndarray:
        stride, rows = self.timebase.stride, []
        for start in range(0, len(histories), _HISTORIES):
            resampled = [
                self.timebase.resample(h, fps) for h in histories[start : start + _HISTORIES]
            ]
            ending_now = [poses[(len(poses) - 1) % stride :: stride] for poses in resampled]
            placed = map(self._placed, self.embedder.sequences(ending_now), ending_now)
            rows += [z[-1].copy() for z in placed]
        return np.stack(rows)

    def memory(self, fps: float | None) -> int | None:
        return self.timebase.own_frames(self.online_window, fps) if self.online_window else None

    def unplaced(self, embedding: np.ndarray) -> np.ndarray:
        return embedding[:, :-1] if self.timeline else embedding

    def _placed(self, z: np.ndarray, poses: np.ndarray) -> np.ndarray:
        return self.timeline.extend(Track(z, activity(poses))) if self.timeline else z
