"""Which of a file's points are one person's: no unlabelled markers, and no second person."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from casa.data.dataset import Recording
from casa.skeleton.joint_names import is_body_part, is_known, joint_keys
from casa.skeleton.structure import subtree

# Vicon's *6, Motive's Unlabeled 1189 and Marker_1189, Cortex's U_3, and BTK's uname*3.
_UNLABELLED = re.compile(
    r"(.*:)?(uname)?\*\d+|(.*:)?unlabell?ed\b.*|(unlabell?ed|unidentified|unnamed|u)[ _]\d+"
    r"|marker[_-]\d{3,}|",
    re.IGNORECASE,
)
# The ways to write whose marker it is: Anna:LASI, P1_LASI, Skeleton_1_LASI and LASI (2).
_OWNERS = (
    re.compile(r"(?P<owner>.+):(?P<marker>.+)"),
    re.compile(r"(?P<owner>[^_.]+)[_.](?P<marker>.+)"),
    re.compile(r"(?P<owner>[^_.]+_[^_.]+)[_.](?P<marker>.+)"),
    re.compile(r"(?P<marker>.+?)(?P<owner>( \(\d\))?)"),
)
_MOST_ON_A_THING = 12  # markers on a cluster or a prop
_NEARLY_ALL = 0.8


def labelled(names: Sequence[str]) -> tuple[list[int], list[str]]:
    """The markers to keep and a note on the others. If none has a label, all are kept."""
    kept = [at for at, name in enumerate(names) if not _UNLABELLED.fullmatch(name)]
    if not 0 < len(kept) < len(names):
        return list(range(len(names))), []
    return kept, [f"{len(names) - len(kept)} unlabelled marker(s) were left out"]


def one_person(recording: Recording) -> tuple[Recording, set[str]]:
    """Keeps the person who is seen most, or else moves most, and any props. Also names the rest."""
    people = _people(recording.joints)
    if not people:
        return recording, set()
    positions = recording.positions
    seen = np.isfinite(positions[:, :, 0]).sum(0)
    moved = np.nansum(np.abs(np.diff(positions.astype(float), axis=0)), (0, 2))
    chosen = max(people, key=lambda p: (seen[people[p]].sum(), moved[people[p]].sum()))
    dropped = {joint for person, own in people.items() if person != chosen for joint in own}
    kept = [joint for joint in range(len(recording.joints)) if joint not in dropped]
    note = f"it holds {len(people)} people; followed {chosen.strip() or 'the first'}"
    return replace(
        recording,
        positions=positions[:, kept],
        joints=tuple(recording.joints[joint].removesuffix(chosen) for joint in kept),
        parents=recording.parents and subtree(recording.parents, kept),
        notes=(*recording.notes, note),
    ), set(people) - {chosen}


@lru_cache(maxsize=64)
def _people(joints: tuple[str, ...]) -> dict[str, list[int]]:
    """Each person's joints, if there are several people."""
    for pattern in _OWNERS:
        groups: dict[str, dict[int, str]] = defaultdict(dict)
        for at, match in enumerate(map(pattern.fullmatch, joints)):
            if match and not is_body_part(match["owner"]):
                groups[match["owner"]][at] = match["marker"]
        keys = {owner: set(joint_keys(tuple(own.values()))) for owner, own in groups.items()}
        plain = pattern is _OWNERS[0]
        pairs = ((a, b) for a, b in combinations(keys, 2) if _alike(keys[a], keys[b], plain))
        people = {owner: list(groups[owner]) for pair in pairs for owner in pair}
        if people and (plain or sum(map(len, people.values())) >= _NEARLY_ALL * len(joints)):
            return people
    return {}


def _alike(a: set[str], b: set[str], plain: bool) -> bool:
    """Whether two sets of markers are bodies. Rigid bodies share names too, such as Marker1."""
    shared = a & b
    known = sum(map(is_known, shared))
    return known >= 2 or len(shared) > _MOST_ON_A_THING if plain else known >= 3
