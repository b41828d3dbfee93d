"""From a batch's frame numbers to its augmented poses."""

from __future__ import annotations

from typing import TYPE_CHECKING

from casa.augment.noise import Noise, NoiseTable
from casa.augment.stage import Rows, Setup
from casa.batches.batch import Batch
from casa.batches.padding import checked
from casa.config import Config
from casa.config.declared import in_use, keywords
from casa.config.registry import Component
from casa.data.dataset import Dataset
from casa.util.lazy import Tensor, torch
from casa.util.seeding import seeded

if TYPE_CHECKING:
    from casa.batches.corpus import Corpus

_LEAST_COLUMNS = 102  # of noise: enough for any body model's pose
_SPARE_COLUMNS = 3  # beside one for each frame that a loss samples


class Augmenter:
    def __init__(
        self, dataset: Dataset, corpus: Corpus, config: Config, longest: int, device: torch.device
    ) -> None:
        self.config = config
        self.frames = torch.from_numpy(corpus.frames).to(device)
        self.starts = torch.from_numpy(corpus.starts).to(device)
        self.lengths = torch.from_numpy(corpus.lengths).to(device)
        sampled = config.loss.frames + _SPARE_COLUMNS if config.samples_frames else 0
        columns = max(self.frames.shape[1], _LEAST_COLUMNS, sampled)
        self.table = NoiseTable(config.seed, longest, columns, device)
        self._interpolates = config.augment.temporal and config.augment.timing == "warp"

        self.setup = Setup(dataset, corpus, config, device)
        chosen = [each for each in in_use(config, "augmentation") if not each.traits.get("host")]
        packed = [each for each in chosen if each.traits.get("packed")]
        self._stages = [each.target(self.setup, **keywords(each, config)) for each in packed]
        self.padded = {each: keywords(each, config) for each in chosen if each not in packed}

    def __call__(self, batch: Batch) -> Tensor:
        """Poses [rows, features]."""
        frames = batch.frames
        recording = batch.recording[frames.view]
        row = self.starts[recording] + batch.time.long()
        poses = self.frames.index_select(0, row)
        if self._interpolates:
            following = self.frames.index_select(0, (row + 1).clamp_max_(len(self.frames) - 1))
            poses.lerp_(following, batch.time.frac()[:, None])
        # Where the loss has no second views, as TCC has not, the switches act on the only ones.
        start = (
            0 if self.config.augment.both_views or not self.config.has_second_view else frames.split
        )
        noise = Noise(self.table, batch.draws, frames, start)
        rows = Rows(poses[start:], noise, row[start:], recording[start:])
        for stage in self._stages:
            stage(rows)
        poses[start:] = rows.poses
        for component in self.padded:
            poses[start:] = self._through(component, poses, batch)[start:]
        return poses

    def _through(self, component: Component, poses: Tensor, batch: Batch) -> Tensor:
        padding, skeleton = batch.padding, self.setup.skeleton
        views = padding.pad(poses).unflatten(2, (-1, skeleton.dims))
        shape, mask = tuple(views.shape), padding.mask.clone()
        with seeded(self.config.seed, component.name, batch.step_id, poses.device):
            changed = component.target(views, mask, skeleton, **self.padded[component])
        changed = checked(component, changed, "[views, frames, joints, dims]", shape)
        return padding.pack(changed.detach()).flatten(1)
