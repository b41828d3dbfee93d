"""What casa's own augmentations are built from, and what they work on."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from casa.augment.noise import Noise
from casa.augment.parameters import PosedBody
from casa.body import files
from casa.config import Config
from casa.data.dataset import Dataset
from casa.skeleton import Skeleton
from casa.skeleton.body_frame import ORIGIN
from casa.util.lazy import Tensor, torch

if TYPE_CHECKING:
    from casa.batches.corpus import Corpus


class Setup:
    """A packed augmentation is a function of this, which returns its `Stage`."""

    def __init__(
        self, dataset: Dataset, corpus: Corpus, config: Config, device: torch.device
    ) -> None:
        self.dataset, self.corpus, self.config, self.device = dataset, corpus, config, device
        self.normalizer = corpus.normalizer
        joints, anchors = len(self.normalizer.joints), self.normalizer.anchors
        self.origin = np.full(joints, 1 / joints) if anchors is None else anchors[ORIGIN]
        self.licensed = files.digest(config.body, dataset.body)
        self.prior_name: str | None = None
        self.body: PosedBody | None = None

    @cached_property
    def skeleton(self) -> Skeleton:
        own = self.normalizer
        return Skeleton(own.joints, own.dims, self.corpus.parents, own.mirror)

    def posed_body(self) -> PosedBody:
        self.body = self.body or PosedBody(
            self.dataset, self.corpus, self.config, self.origin, self.device
        )
        return self.body

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)


class Rows:
    """The packed frames that are being augmented, with their noise."""

    def __init__(self, poses: Tensor, noise: Noise, row: Tensor, recording: Tensor) -> None:
        self.noise, self.recording, self._poses, self._row = noise, recording, poses, row
        self._reposed: tuple[PosedBody, Tensor] | None = None

    @property
    def poses(self) -> Tensor:
        """[rows, features]. Changed pose parameters go through the body model only now, once."""
        if self._reposed:
            (body, parameters), self._reposed = self._reposed, None
            self._poses = self._poses + body.change(parameters, self._row, self.recording)
        return self._poses

    @poses.setter
    def poses(self, poses: Tensor) -> None:
        self._poses = poses

    def repose(self, body: PosedBody, change: Callable[[Tensor], Tensor]) -> None:
        """Change the frames' pose parameters."""
        before = self._reposed[1] if self._reposed else body.poses.index_select(0, self._row)
        self._reposed = body, change(before)


Stage = Callable[[Rows], None]
