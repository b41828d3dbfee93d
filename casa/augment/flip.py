"""Mirror the body, and swap its left and right joints."""

from __future__ import annotations

from casa.augment.stage import Rows, Setup, Stage
from casa.config.registry import augmentation
from casa.skeleton.body_frame import to_body_frame

SLOT = 1


@augmentation(packed=True, order=30, slot=SLOT)
def flip(setup: Setup) -> Stage:
    normalizer, origin = setup.normalizer, setup.origin
    swap = not (setup.config.augment.check_sides and setup.corpus.sides_alternate)
    # Without the swap, a 2D picture shows the same body from the other side. In 3D it is no body.
    if not swap and normalizer.dims == 3:
        return lambda rows: None
    mirror = setup.tensor(normalizer.flip_matrix(swap))
    anchors = None
    # A frame that hangs on one side of the body, such as one wrist, must be found again.
    lopsided = (origin[list(normalizer.mirror or ())] != origin).any()
    if normalizer.anchors is not None and normalizer.rotates and lopsided:
        anchors = setup.tensor(normalizer.anchors)

    def stage(rows: Rows) -> None:
        flipped = rows.poses @ mirror
        if anchors is not None:
            flipped = to_body_frame(flipped.view(len(flipped), -1, 3), anchors).flatten(1)
        chosen = rows.noise.coin(SLOT, setup.config.augment.flip_probability)
        rows.poses = flipped.where(chosen, rows.poses)

    return stage
