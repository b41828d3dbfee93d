"""Bringing recordings from different files onto one skeleton."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from casa.data.dataset import Dataset, Recording
from casa.errors import InputError
from casa.skeleton.joint_names import bare_names
from casa.skeleton.structure import body_joints, match_joints, subtree

_ENOUGH_JOINTS = 8
_FEWEST_JOINTS = 4
_LISTED = 12


def merge(
    name: str, recordings: Sequence[Recording], bodies: set[str | None], **fields: Any
) -> Dataset:
    """Use the commonest skeleton, less the joints that another convention has no match for.

    A file that just lacks some of its joints, as when a marker fell off, has gaps there.
    `fields` are the dataset's own, such as the names of its events.
    """
    _check_dims(recordings)
    counts = Counter(recording.joints for recording in recordings)
    usual = max(counts, key=lambda joints: (counts[joints], len(joints)))
    matches = {joints: match_joints(usual, joints) for joints in counts}
    shared = {joints: len(usual) - found.count(None) for joints, found in matches.items()}
    enough = min(_ENOUGH_JOINTS, (len(usual) + 1) // 2)
    model = next(recording for recording in recordings if recording.joints == usual)
    if strangers := [r for r in recordings if shared[r.joints] < enough]:
        raise InputError(
            f"too few joints in common with {model.name} ({listed(usual)}): "
            + "; ".join(f"{r.name} shares {shared[r.joints]}" for r in strangers)
        )
    foreign = [found for joints, found in matches.items() if _is_foreign(joints, found, usual)]
    kept = [at for at in range(len(usual)) if all(found[at] is not None for found in foreign)]
    if len(kept) < min(enough, _FEWEST_JOINTS):
        raise InputError(f"its skeletons have only {len(kept)} joints in common")
    joints = tuple(usual[at] for at in kept)
    parents = subtree(model.parents, kept) if model.parents else None
    used = {own: [found[at] for at in kept] for own, found in matches.items()}
    left_out = [j for own, found in used.items() for at, j in enumerate(own) if at not in found]
    notes = [f"not in every file, so left out: {listed(dict.fromkeys(left_out))}"] * bool(left_out)
    body = next(iter(bodies)) if len(bodies) == len(counts) == 1 else None
    merged = tuple(_on_joints(r, used[r.joints], joints, parents, body) for r in recordings)
    return Dataset(name, merged, joints, parents, body=body, notes=tuple(notes), **fields)


def common_ground(a: Recording, b: Recording) -> Dataset:
    """`a` on the joints that both recordings show: what a baseline can compare."""
    _check_dims([a, b])
    shown_a, shown_b = (np.isfinite(r.positions[:, :, 0]).any(0) for r in (a, b))
    found = match_joints(a.joints, b.joints)
    kept: list[int | None] = [
        own
        for own in body_joints(a.joints, a.parents)
        if (at := found[own]) is not None and shown_a[own] and shown_b[at]
    ]
    if len(kept) < min(_FEWEST_JOINTS, len(a.joints), len(b.joints)):
        raise InputError(
            f"{a.name} ({listed(a.joints)}) and {b.name} ({listed(b.joints)}) "
            f"have only {len(kept)} joints in common"
        )
    joints = tuple(joint for own, joint in enumerate(a.joints) if own in kept)
    return Dataset(a.name, (_on_joints(a, kept, joints, None, None),), joints)


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:_LISTED]) + f" and {len(names) - _LISTED} more" * (len(names) > _LISTED)


def _check_dims(recordings: Sequence[Recording]) -> None:
    flat, solid = ([r.name for r in recordings if r.positions.shape[2] == d] for d in (2, 3))
    if flat and solid:
        raise InputError(f"it mixes 2D recordings ({listed(flat)}) with 3D ones ({listed(solid)})")


def _is_foreign(joints: tuple[str, ...], found: list[int | None], usual: tuple[str, ...]) -> bool:
    """Whether a skeleton spells joints another way, or has a good share of joints of its own."""
    same = {joint.casefold() for joint in bare_names(usual)}
    own = sum(joint.casefold() not in same for joint in bare_names(joints))
    return None in found and own > len(joints) / 10


def _on_joints(
    recording: Recording,
    found: list[int | None],
    joints: tuple[str, ...],
    parents: tuple[int, ...] | None,
    body: str | None,
) -> Recording:
    if (recording.joints, recording.parents) == (joints, parents) and recording.pose is None:
        return recording
    positions = recording.positions[:, [at or 0 for at in found]]
    positions[:, [at is None for at in found]] = np.nan
    lacking = [joint for joint, at in zip(joints, found, strict=True) if at is None]
    return dataclasses.replace(
        recording,
        positions=positions,
        joints=joints,
        parents=parents,
        pose=recording.pose if body else None,
        shape=recording.shape if body else None,
        notes=recording.notes + (f"it has no {listed(lacking)}",) * bool(lacking),
    )
