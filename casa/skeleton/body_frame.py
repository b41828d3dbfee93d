"""The frame that moves with a body or with hands.

Anchors are a matrix [rows, joints]. Times a frame's positions, its rows give the origin, the
direction of z, the direction that fixes y, and then the bones whose mean length is the unit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

ORIGIN, Z_AXIS, Y_AXIS, UNITS = 0, 1, 2, slice(3, None)
TINY = 1e-12
_PALMS_PER_UNIT = 2
_UPRIGHT_SHARE = 0.9
_MEDIAN_STEPS = 6
_LOWEST_CHEST = 0.6  # of the way from the pelvis to the neck
_SAMPLED_FRAMES = 16

# The first choice whose joints a skeleton has defines the point, as their mean.
LANDMARKS = {
    "chest": [["chest"], ["neck"], ["left shoulder", "right shoulder"], ["c7"], ["torso"]],
    "pelvis": [
        ["pelvis"],
        ["left hip", "right hip"],
        ["left asis", "right asis", "left psis", "right psis"],
        ["left asis", "right asis"],
    ],
    "right_shoulder": [["right shoulder"], ["right hip"], ["right asis"]],
}


def landmark(name: str, keys: Sequence[str]) -> tuple[int, ...]:
    """The joints that make up a landmark, or none."""
    choice = next((choice for choice in LANDMARKS[name] if set(choice) <= set(keys)), [])
    return tuple(keys.index(key) for key in choice)


def upper_chest(keys: Sequence[str], clips: Sequence[np.ndarray]) -> tuple[int, ...]:
    """The chest, unless the joint of that name lies low on the spine, as it does in many rigs."""
    chest, pelvis = landmark("chest", keys), landmark("pelvis", keys)
    higher = landmark("chest", ["" if key == "chest" else key for key in keys])
    if not (pelvis and higher) or higher == chest:
        return chest
    points = np.concatenate([clip[:: -(-len(clip) // _SAMPLED_FRAMES)] for clip in clips])
    low, high = (
        length(points[:, list(joints)].mean(1) - points[:, list(pelvis)].mean(1))
        for joints in (chest, higher)
    )
    shares = (low / high)[np.isfinite(low + high)]
    return higher if len(shares) and np.median(shares) < _LOWEST_CHEST else chest


def mean_of(joints: Sequence[int], count: int) -> np.ndarray:
    weights = np.zeros(count, np.float32)
    weights[list(joints)] = 1 / len(joints)
    return weights


def torso_anchors(chest: np.ndarray, pelvis: np.ndarray, rightward: np.ndarray) -> np.ndarray:
    return np.stack([chest, pelvis - chest, rightward, pelvis - chest])


def hand_anchors(keys: Sequence[str]) -> np.ndarray | None:
    """Two hands: z runs from the left wrist to the right, and y along the palms.

    One hand: z runs along the palm, and y across the knuckles. None for other skeletons.
    """
    joint = dict(zip(keys, np.eye(len(keys), dtype=np.float32), strict=True))
    hands = [
        [joint[side + part] for part in ("wrist", "middle1", "index1", "pinky1")]
        for side in ("left ", "right ", "")
        if all(side + part in joint for part in ("wrist", "middle1", "index1", "pinky1"))
    ]
    if not hands:
        return None
    wrists = [wrist for wrist, *_ in hands]
    palms = [_PALMS_PER_UNIT * (middle - wrist) for wrist, middle, *_ in hands]
    if len(hands) == 1:
        *_, index, pinky = hands[0]
        return np.stack([wrists[0], palms[0], index - pinky, palms[0]])
    return np.stack(
        [(wrists[0] + wrists[1]) / 2, wrists[1] - wrists[0], palms[0] + palms[1], *palms]
    )


def median_direction(directions: np.ndarray) -> np.ndarray:
    """The geometric median over axis 0: unlike a median per coordinate, it turns with them."""
    middle = directions.mean(0)
    for _ in range(_MEDIAN_STEPS):  # Weiszfeld's iteration
        weights = 1 / (length(directions - middle)[..., None] + 1e-3)
        middle = (weights * directions).sum(0) / weights.sum(0)
    return middle


def down_of(spine: np.ndarray) -> int:
    """The sign of y along a 2D spine that is nearer to upright than to level; else 0."""
    return int(np.sign(spine[1])) if abs(spine[1]) > abs(spine[0]) else 0


def usual_down(clips: Sequence[np.ndarray], chest: Sequence[int], pelvis: Sequence[int]) -> int:
    """The commoner sign of y from chest to pelvis, if nearly all of the 2D clips are upright."""
    signs = []
    for clip in clips:
        spines = clip[:, list(pelvis)].mean(1) - clip[:, list(chest)].mean(1)
        if len(seen := spines[np.isfinite(spines[:, 0])]):
            signs.append(down_of(np.median(seen, axis=0)))
    upright = signs and np.count_nonzero(signs) >= _UPRIGHT_SHARE * len(signs)
    return (1 if sum(signs) > 0 else -1) if upright else 0


# These take numpy arrays or torch tensors alike, and never read a value back from a device.


def length(vectors: Any) -> Any:
    return ((vectors * vectors).sum(-1) + TINY**2) ** 0.5


def axes_of(vectors: Any) -> Any:
    """Rotations [N, 3, 3], whose rows are x, y and z, from the anchors' vectors [N, rows, 3]."""
    z = vectors[:, Z_AXIS] / length(vectors[:, Z_AXIS])[:, None]
    y = vectors[:, Y_AXIS] - z * (vectors[:, Y_AXIS] * z).sum(-1)[:, None]
    y = y / length(y)[:, None]
    outer = y[:, :, None] * z[:, None, :]
    cross = outer - outer.swapaxes(1, 2)
    axes = cross * 0
    axes[:, 0, 0], axes[:, 0, 1], axes[:, 0, 2] = cross[:, 1, 2], cross[:, 2, 0], cross[:, 0, 1]
    axes[:, 1], axes[:, 2] = y, z
    return axes


def to_body_frame(positions: Any, anchors: Any) -> Any:
    """Centre, scale and turn each frame of [N, J, 3] by its own anchors."""
    vectors = anchors @ positions
    centred = positions - vectors[:, ORIGIN, None]
    # A torso that a bad detection has collapsed must not blow the frame up.
    reach = ((centred * centred).sum(-1).mean(-1)) ** 0.5
    unit = length(vectors[:, UNITS]).mean(-1).clip(min=reach / 20)
    return centred @ (axes_of(vectors).swapaxes(1, 2) / unit[:, None, None])
