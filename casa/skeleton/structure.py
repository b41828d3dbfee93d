"""What can be told of a skeleton: matching joints, mirror pairs and bones."""

import difflib
from collections.abc import Sequence

import numpy as np

from casa.errors import InputError
from casa.skeleton.joint_names import fold, joint_keys, opposite

_TREE_FRAMES = 2_000_000  # frames x joint pairs that bone_tree looks at
_TREE_RECORDINGS = 64
_LIMBS = {"shoulder elbow", "elbow wrist", "hip knee", "knee ankle", "ankle heel", "ankle toe"}
_GIRDLES = {"shoulder shoulder", "hip hip", "asis asis", "psis psis"}
_NAME_WEIGHT = 5


def match_joints(
    wanted: Sequence[str], available: Sequence[str], keys: Sequence[str] | None = None
) -> list[int | None]:
    """Where each wanted joint is among the available ones, or None.

    `keys` are the wanted joints' keys, if they were picked from a larger skeleton.
    """
    by_name = {name: index for index, name in enumerate(available)}
    if all(name in by_name for name in wanted):
        return [by_name[name] for name in wanted]
    by_key = {key: index for index, key in enumerate(joint_keys(tuple(available)))}
    found = [by_key.get(key) for key in keys or joint_keys(tuple(wanted))]
    spare = {fold(name): index for name, index in by_name.items() if index not in found}
    return [
        spare.pop(fold(name), None) if index is None else index
        for name, index in zip(wanted, found, strict=True)
    ]


def find_joints(names: Sequence[str], available: Sequence[str]) -> list[int]:
    """Where the joints that a user named are. A joint's own spelling wins over a convention."""
    spelled = {fold(name): index for index, name in enumerate(available)}
    found = []
    for name in names:
        index = match_joints([name], available)[0]
        if name not in available:
            index = spelled.get(fold(name), index)
        if index is None:
            close = difflib.get_close_matches(name, available, 1)
            hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(available)}"
            raise InputError(f"no joint is called {name!r}: {hint}")
        found.append(index)
    return list(dict.fromkeys(found))


def mirror(joints: Sequence[str]) -> tuple[int, ...] | None:
    """The permutation that swaps left and right; None for a one-sided skeleton.

    Most sided joints must have a twin, and at least a fifth of all joints.
    """
    keys = joint_keys(tuple(joints))
    index = {key: number for number, key in enumerate(keys)}
    swap = tuple(index.get(opposite(key) or key, number) for number, key in enumerate(keys))
    paired = sum(twin != number for number, twin in enumerate(swap))
    sided = sum(opposite(key) is not None for key in keys)
    return swap if 2 * paired > sided and 5 * paired >= len(keys) else None


def body_joints(joints: Sequence[str], parents: Sequence[int] | None) -> list[int]:
    """All joints but a rig's reference point above the pelvis, which stays behind on the floor."""
    keys = joint_keys(tuple(joints))
    above = parents[keys.index("pelvis")] if parents and "pelvis" in keys else -1
    is_reference = parents and above >= 0 and parents[above] < 0 and parents.count(above) == 1
    return [joint for joint in range(len(joints)) if not (is_reference and joint == above)]


def subtree(parents: Sequence[int], kept: Sequence[int]) -> tuple[int, ...]:
    """The tree on the kept joints: each hangs from its nearest kept ancestor."""
    place = {joint: number for number, joint in enumerate(kept)} | {-1: -1}
    result = []
    for joint in kept:
        ancestor = parents[joint]
        while ancestor not in place:
            ancestor = parents[ancestor]
        result.append(place[ancestor])
    return tuple(result)


def bone_tree(recordings: Sequence[np.ndarray], joints: Sequence[str]) -> tuple[int, ...]:
    """Parents (-1 for the root) of the spanning tree of distances that are short and constant.

    Each recording is positions [T, J, D], in the order of `joints`.
    """
    stride = -(-len(recordings) // _TREE_RECORDINGS)
    clips = recordings[::stride]
    frames = max(8, _TREE_FRAMES // (len(clips) * len(joints) ** 2))
    costs = np.ma.stack([_bone_costs(clip[:: -(-len(clip) // frames)]) for clip in clips])
    cost = np.ma.median(costs, axis=0).filled(1e6)
    keys = joint_keys(tuple(joints))
    roots = [keys.index(key) for key in ("pelvis", "left hip", "right hip") if key in keys]
    root = roots[0] if roots else int(cost.sum(1).argmin())
    hints = np.array([[_hint(a, b) for a in keys] for b in keys])
    return _spanning_tree(cost * hints, root)


def _hint(a: str, b: str) -> float:
    """A factor on the cost: knees that stay together are no bone, and a long thigh is one."""
    if not (opposite(a) and opposite(b)):
        return 1
    (side_a, part_a), (side_b, part_b) = a.split(), b.split()
    parts = {f"{part_a} {part_b}", f"{part_b} {part_a}"}
    if side_a == side_b:
        return 1 / _NAME_WEIGHT if parts & _LIMBS else 1
    return 1 if parts & _GIRDLES else _NAME_WEIGHT


def _bone_costs(positions: np.ndarray) -> np.ma.MaskedArray:
    """[J, J]: mean distance plus a multiple of its deviation, in units of the skeleton's size."""
    distances = np.ma.masked_invalid(
        np.linalg.norm(positions[:, :, None] - positions[:, None], axis=-1)
    )
    mean = distances.mean(0)
    return (mean + 4 * distances.std(0)) / mean.mean()


def _spanning_tree(cost: np.ndarray, root: int) -> tuple[int, ...]:
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

    # scipy reads a cost of 0 as no edge; adding a constant leaves the best tree the same.
    _, parents = breadth_first_order(minimum_spanning_tree(cost + 1), root, directed=False)
    return tuple(np.maximum(parents, -1).tolist())
