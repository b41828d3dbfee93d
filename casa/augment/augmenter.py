"""From a batch's frame numbers to its augmented poses."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from casa.augment.bones import Bones
from casa.augment.noise import Noise, NoiseTable
from casa.body import files, priors
from casa.config import Config
from casa.data.dataset import Dataset
from casa.skeleton.body_frame import ORIGIN, to_body_frame

if TYPE_CHECKING:
    from casa.batches.batch import Batch
    from casa.batches.corpus import Corpus

_LEAST_COLUMNS = 102  # of noise: enough for any body model's pose


class Augmenter:
    def __init__(
        self, dataset: Dataset, corpus: Corpus, config: Config, longest: int, device: torch.device
    ) -> None:
        self.config, normalizer = config.augment, corpus.normalizer
        self.joints, self.dims = len(normalizer.joints), normalizer.dims
        self.frames = torch.from_numpy(corpus.frames).to(device)
        self.starts = torch.from_numpy(corpus.starts).to(device)
        self.lengths = torch.from_numpy(corpus.lengths).to(device)
        self.table = NoiseTable(
            config.seed, longest, max(self.frames.shape[1], _LEAST_COLUMNS), device
        )
        self._interpolates = self.config.temporal and self.config.timing == "warp"

        anchors = normalizer.anchors
        origin = np.full(self.joints, 1 / self.joints) if anchors is None else anchors[ORIGIN]
        licensed = files.digest(config.body, dataset.body)
        has_model = "models" in licensed
        real_vposer = self.config.vposer and has_model and "vposer" in licensed
        self._body = self._bones = None
        if real_vposer or (self.config.angle and has_model):
            from casa.augment.parameters import PosedBody

            self._body = PosedBody(dataset, corpus, config, origin, device)
        elif self.config.angle:
            self._bones = Bones(corpus.parents, self.dims, origin, device)

        self.prior_name = None
        self._prior: Any = None
        if real_vposer:
            self.prior_name, self._prior = (
                "vposer",
                priors.load_vposer(str(config.body.vposer)).to(device),
            )
        elif self.config.vposer:
            poses = np.concatenate(corpus.poses).reshape(-1, self.frames.shape[1])
            self.prior_name, self._prior = "autoencoder", priors.fit_pose_prior(poses).to(device)

        self._flipped_anchors = None
        if self.config.flip:
            sides = np.eye(self.joints)[list(normalizer.mirror or ())]
            mirror = np.diag(np.where(np.arange(self.dims) == normalizer.mirror_axis, -1, 1))
            self._mirror = self.frames.new_tensor(np.kron(sides, mirror))
            # A frame that hangs on one side of the body, such as one wrist, must be found again.
            if anchors is not None and normalizer.rotates and (origin @ sides != origin).any():
                self._flipped_anchors = self.frames.new_tensor(anchors)

    def __call__(self, batch: Batch) -> Tensor:
        """Poses [rows, features]."""
        frames = batch.frames
        recording = batch.recording[frames.view]
        row = self.starts[recording] + batch.time.long()
        poses = self.frames.index_select(0, row)
        if self._interpolates:
            following = self.frames.index_select(0, (row + 1).clamp_max_(len(self.frames) - 1))
            poses.lerp_(following, batch.time.frac()[:, None])
        # Where there are no second views, as for TCC, the switches act on the only ones.
        start = 0 if self.config.both_views or frames.split == len(poses) else frames.split
        noise = Noise(self.table, batch.draws, frames, start)
        posed = self._repose(poses[start:], row[start:], recording[start:], noise)
        poses[start:] = self._displace(posed, noise)
        return poses

    def _repose(self, x: Tensor, row: Tensor, recording: Tensor, noise: Noise) -> Tensor:
        """The angle and VPoser augmentations: on pose parameters where there is a body model."""
        config, radians = self.config, math.radians(self.config.angle_sigma)

        def through_prior(values: Tensor) -> Tensor:
            moved = self._prior.perturb(
                values, noise.smooth("vposer", self._prior.latent) * config.vposer_sigma
            )
            return moved.where(noise.coin("vposer", config.probability), values)

        def angles(count: int) -> Tensor:
            return noise.smooth("angle", count).mul_(
                noise.coin("angle", config.probability) * radians
            )

        if self._body:
            pose = self._body.poses.index_select(0, row)
            if self.prior_name == "vposer":
                pose = through_prior(pose)
            if config.angle:
                pose = pose + angles(pose.shape[1]) * self._body.body.angle_mask
            x = x + self._body.change(pose, row, recording)
        if self.prior_name == "autoencoder":
            x = through_prior(x)
        return self._bones.turn(x, angles(self._bones.angles)) if self._bones else x

    def _displace(self, x: Tensor, noise: Noise) -> Tensor:
        config, features = self.config, x.shape[1]
        if config.flip:
            flipped = x @ self._mirror
            if self._flipped_anchors is not None:
                flipped = to_body_frame(flipped.view(len(x), -1, 3), self._flipped_anchors).flatten(
                    1
                )
            x = flipped.where(noise.coin("flip", config.flip_probability), x)
        if config.viewpoint:
            change = noise.constant("viewpoint", self.dims**2).view(-1, self.dims, self.dims)
            points = x.view(len(x), -1, self.dims)
            x = points.baddbmm(points, change, alpha=config.viewpoint).flatten(1)
        if config.offset:
            x = x.add(noise.constant("offset", features), alpha=config.offset)
        if config.drift:
            x = x.add(noise.smooth("drift", features), alpha=config.drift)
        if config.translation:
            sigma = noise.coin("translation", config.probability) * config.translation_sigma
            x = x.addcmul(noise.white("translation", features), sigma)
        return x
