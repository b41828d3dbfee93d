"""The bones of a skeleton whose file names none.

Joints with known names are joined as a body is. The others hang where the distance is short and
steady. Distance alone is not enough: a runner's wrist stays nearer to the hip than the chest does.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from casa.skeleton.joint_names import joint_keys, opposite

_MOST_DISTANCES = 2_000_000  # frames x joint pairs
_MOST_RECORDINGS = 64
_SIDES = ("left", "right")
_LIMB_BONES = (
    ("clavicle", "shoulder"),
    ("shoulder", "elbow"),
    ("elbow", "wrist"),
    ("hip", "knee"),
    ("knee", "ankle"),
    ("ankle", "heel"),
    ("ankle", "toe"),
)
SPINE = re.compile(r"pelvis|lowerback|torso|(spine|neck)(\d*|mid)|(upper)?chest\d?|c7|head")
FACE = re.compile(r"head|nose|eye|\bear|mouth|temple")
_REGIONS = (
    re.compile(r"elbow|wrist|arm|bicep|hand|finger|thumb|index|pinky"),
    re.compile(r"pelvis|hip|hjc|[ap]sis|sacr|thigh|knee|shank|shin|leg|ankle|heel|calc|foot|toe"),
    FACE,
)
_UNLIKELY = 5  # the factor on the cost of a bone between two sides, or between two regions

Bone = tuple[int, int]


def bone_tree(recordings: Sequence[np.ndarray], joints: Sequence[str]) -> tuple[int, ...]:
    """Each joint's parent, -1 for the root. A recording is positions [T, J, D]."""
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

    clips = recordings[:: -(-len(recordings) // _MOST_RECORDINGS)]
    frames = max(8, _MOST_DISTANCES // (len(clips) * len(joints) ** 2))
    costs = np.ma.stack([_bone_costs(clip[:: -(-len(clip) // frames)]) for clip in clips])
    cost = np.ma.median(costs, axis=0).filled(1e6)
    keys = joint_keys(tuple(joints))
    roots = _found(keys, "pelvis", "left hip", "right hip", "left asis", "right asis")
    root = roots[0] if roots else int(cost.sum(1).argmin())
    # scipy reads a cost of 0 as no edge; adding a constant leaves the best tree the same.
    weights = cost * np.where(_apart(keys), _UNLIKELY, 1) + 2
    for a, b in [*limb_bones(keys), *_trunk_bones(keys, cost)]:
        weights[a, b] = weights[b, a] = 1
    _, parents = breadth_first_order(minimum_spanning_tree(weights), root, directed=False)
    return tuple(np.maximum(parents, -1).tolist())


def limb_bones(keys: Sequence[str]) -> list[Bone]:
    ends = (_found(keys, f"{side} {a}", f"{side} {b}") for side in _SIDES for a, b in _LIMB_BONES)
    return [(bone[0], bone[1]) for bone in ends if len(bone) == 2]


def girdle(keys: Sequence[str], *parts: str) -> list[int]:
    """The left and the right joint of the first of `parts` that has both, or none."""
    pairs = (_found(keys, f"left {part}", f"right {part}") for part in parts)
    return next((pair for pair in pairs if len(pair) == 2), [])


def _trunk_bones(keys: Sequence[str], cost: np.ndarray) -> list[Bone]:
    """From the hips up the spine to the shoulders; without a spine, up the left side."""
    hips, shoulders = girdle(keys, "hip", "asis"), girdle(keys, "clavicle", "shoulder")
    if not hips or not shoulders:
        return [(pair[0], pair[1]) for pair in (hips, shoulders) if pair]
    base = (_found(keys, "pelvis") or hips)[0]
    spine = [joint for joint, key in enumerate(keys) if SPINE.fullmatch(key) and joint != base]
    spine.sort(key=lambda joint: (keys[joint] == "head", cost[hips, joint].sum()))
    back = [joint for joint in spine if keys[joint] != "head"] or shoulders[:1]
    top = min(back, key=lambda joint: cost[shoulders, joint].sum())
    column = dict.fromkeys([base, *back, *spine])
    bones = [*pairwise(column), *((base, hip) for hip in hips), *((top, s) for s in shoulders)]
    return [(a, b) for a, b in bones if a != b]


def _found(keys: Sequence[str], *wanted: str) -> list[int]:
    return [keys.index(key) for key in wanted if key in keys]


def _apart(keys: Sequence[str]) -> np.ndarray:
    """[J, J]: whether two joints' names put them on different sides, or in different regions."""
    sides = [_SIDES.index(key.split()[0]) if opposite(key) else -1 for key in keys]
    regions = [next((i for i, r in enumerate(_REGIONS) if r.search(key)), -1) for key in keys]
    kinds = np.array([sides, regions])
    a, b = kinds[:, :, None], kinds[:, None]
    return ((a != b) & (a >= 0) & (b >= 0)).any(axis=0)


def _bone_costs(positions: np.ndarray) -> np.ma.MaskedArray:
    """[J, J]: mean distance plus a multiple of its deviation, in units of the skeleton's size."""
    distances = np.ma.masked_invalid(
        np.linalg.norm(positions[:, :, None] - positions[:, None], axis=-1)
    )
    mean = distances.mean(0)
    return (mean + 4 * distances.std(0)) / mean.mean()
