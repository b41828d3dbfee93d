"""What can be told of a skeleton: matching joints, mirror pairs and parts of its tree."""

import difflib
from collections.abc import Sequence

from casa.errors import InputError
from casa.skeleton.joint_names import fold, joint_keys, opposite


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
