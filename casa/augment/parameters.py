"""Angle and VPoser noise on a body model's pose parameters."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from casa.body import load_body
from casa.config import Config
from casa.data.dataset import Dataset
from casa.skeleton.body_frame import to_body_frame
from casa.util.lazy import Tensor, torch

if TYPE_CHECKING:
    from casa.batches.corpus import Corpus


class PosedBody:
    """The corpus as pose parameters, and the way from those back to normalised joints."""

    def __init__(
        self,
        dataset: Dataset,
        corpus: Corpus,
        config: Config,
        origin: np.ndarray,
        device: torch.device,
    ) -> None:
        normalizer, recordings = corpus.normalizer, corpus.recordings
        self.body = load_body(str(dataset.body), config.body.models).to(device)

        def tensor(values: object) -> Tensor:
            return torch.tensor(np.asarray(values), dtype=torch.float32, device=device)

        nearest = [corpus.timebase.times(len(r), r.fps).round().astype(int) for r in recordings]
        poses = [np.asarray(r.pose)[rows] for r, rows in zip(recordings, nearest, strict=True)]
        self.poses = tensor(np.concatenate(poses))
        shapes = [np.zeros(1) if r.shape is None else r.shape for r in recordings]
        self._shapes = tensor([np.pad(s, (0, max(map(len, shapes)) - len(s))) for s in shapes])
        kept = [dataset.joints.index(joint) for joint in normalizer.joints]
        centring = np.eye(len(kept)) - origin
        self._centred = tensor(centring @ np.eye(len(dataset.joints))[kept])
        per_frame = normalizer.rotates and normalizer.mode == "frame"
        self._anchors = tensor(normalizer.anchors) if per_frame else None
        # Otherwise normalising is one linear map per recording, which least squares recovers.
        raw = [(centring @ normalizer.select(r)).reshape(-1, 3) for r in recordings]
        pairs = zip(raw, corpus.poses, strict=True)
        self._maps = tensor([np.linalg.lstsq(a, b.reshape(-1, 3))[0] for a, b in pairs])
        owners = torch.from_numpy(np.repeat(np.arange(len(recordings)), corpus.lengths)).to(device)
        chunks = zip(self.poses.split(4096), owners.split(4096), strict=True)
        self._unchanged = torch.cat([self._joints(*chunk) for chunk in chunks])

    def change(self, pose: Tensor, row: Tensor, recording: Tensor) -> Tensor:
        """How far the joints move when the corpus's `row` takes these parameters instead.

        Added to a frame, it keeps what the parameters leave out, such as interpolation in time.
        """
        return self._joints(pose, recording) - self._unchanged.index_select(0, row)

    def _joints(self, pose: Tensor, recording: Tensor) -> Tensor:
        """Normalised joints [N, features] of pose parameters [N, P]."""
        joints = self._centred @ self.body(pose, self._shapes[recording])
        if self._anchors is not None:
            return to_body_frame(joints, self._anchors).flatten(1)
        return (joints @ self._maps[recording]).flatten(1)
