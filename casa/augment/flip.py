"""Mirror the body, and swap its left and right joints."""

from __future__ import annotations

import numpy as np

from casa.augment.stage import Rows, Setup, Stage
from casa.config.registry import augmentation
from casa.skeleton.body_frame import to_body_frame

SLOT = 1


@augmentation(packed=True, order=30, slot=SLOT)
def flip(setup: Setup) -> Stage:
    normalizer, origin = setup.normalizer, setup.origin
    sides = np.eye(len(normalizer.joints))[list(normalizer.mirror or ())]
    signs = np.where(np.arange(normalizer.dims) == normalizer.mirror_axis, -1, 1)
    mirror = setup.tensor(np.kron(sides, np.diag(signs)))
    anchors = None
    # A frame that hangs on one side of the body, such as one wrist, must be found again.
    if normalizer.anchors is not None and normalizer.rotates and (origin @ sides != origin).any():
        anchors = setup.tensor(normalizer.anchors)

    def stage(rows: Rows) -> None:
        flipped = rows.poses @ mirror
        if anchors is not None:
            flipped = to_body_frame(flipped.view(len(flipped), -1, 3), anchors).flatten(1)
        chosen = rows.noise.coin(SLOT, setup.config.augment.flip_probability)
        rows.poses = flipped.where(chosen, rows.poses)

    return stage
