"""The augmentations. `temporal` chooses a view's frames on the host; the others change its poses.

To add one, put a marked function into a file here: see `flip` for one on packed rows. Its `order`
says when it runs, and its `slot`, which no other has, where its noise comes from.
"""

from casa.augment.augmenter import Augmenter

__all__ = ["Augmenter"]
