"""The geometric augmentations, on the training device. Timing is `casa.training.sampler`."""

from casa.augment.augmenter import Augmenter

__all__ = ["Augmenter"]
