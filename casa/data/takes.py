"""One take in several files, such as raw and filtered, or TRC and C3D, is one recording.

Names suggest which files belong together, and their motion must confirm it. Plain copies are
left to `twins`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from casa.data.dataset import Recording
from casa.data.fingerprints import Index, fingerprints
from casa.data.readers.formats import SUFFIXES
from casa.data.wild import middle
from casa.skeleton.structure import match_joints

_WORD = re.compile(r"c3ds?|\d+hz|[^\W\d_]+|\d+|/")
_PROCESSED = re.compile(
    r"filt(ered)?|smooth(ed)?|(gap)?filled|interp(olated)?|clean(ed)?|proc(essed)?|lowpass|\d+hz"
    r"|butterworth|kalman|gaussian|loess|lstm|augmented|rotated"
)
_NEUTRAL = re.compile(
    r"raw|unfilt(ered)?|orig(inal)?|gap|px|m|export(s|ed)?|files|markerdata|markers"
    rf"|({'|'.join(suffix[1:] for suffix in SUFFIXES)})s?"
)
_BONES = 12
# How far two versions of a take may differ, as a share of how much its joints move.
_NAMED_ALIKE, _NAMED_LONGER = 0.6, 0.15
_AT_REST = 0.005  # of the body's size


def same_takes(recordings: Sequence[Recording]) -> list[list[Recording]]:
    """The sets of recordings that are one take, each with the version to prefer first."""
    by_words: dict[tuple[str, ...], list[Recording]] = defaultdict(list)
    for recording in recordings:
        by_words[_own_words(recording.name)].append(recording)
    pairs = [
        pair
        for group in by_words.values()
        for pair in combinations(group, 2)
        if _differ_by_a_word(*pair) and _agree(*pair)
    ]
    # A suffix of the user's own, as in walk1 and walk1_v2.
    pairs += [
        (short, long)
        for words, group in by_words.items()
        for end in range(1, len(words))
        if words[end][0].isalpha() and "/" not in words[end:]
        for short in by_words.get(words[:end], ())
        for long in group
        if _is_reworked(short, long)
    ]
    takes: dict[Recording, list[Recording]] = {}
    for a, b in pairs:
        joined = list(dict.fromkeys(takes.get(a, [a]) + takes.get(b, [b])))
        takes |= dict.fromkeys(joined, sorted(joined, key=_preference))
    return [take for recording, take in takes.items() if recording is take[0]]


def as_one(versions: Sequence[Recording]) -> Recording:
    """The first version with the labels of any, or else the one whose frames the labels count."""
    labelled = next((r for r in versions if r.labelled), versions[0])
    one = versions[0] if len(versions[0]) == len(labelled) else labelled
    details: dict[str, Any] = {
        field: next(filter(None, (getattr(r, field) for r in versions)), None)
        for field in ("subject", "action", "split")
    }
    fps = one.fps or next((r.fps for r in versions if r.fps and len(r) == len(one)), None)
    labels = {field: getattr(labelled, field) for field in ("events", "marks", "phases")}
    return replace(one, fps=fps, **details, **labels)


def _words(name: str) -> list[str]:
    return _WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _own_words(name: str) -> tuple[str, ...]:
    name = re.sub(r"(?<=[^/])(DLC|DeepCut)_[^/]*$", "", name)  # DeepLabCut adds its network
    words = [w for w in _words(name) if not (_PROCESSED.fullmatch(w) or _NEUTRAL.fullmatch(w))]
    return tuple(
        w for w, last in zip(words, ["/", *words], strict=False) if w != "/" or last != "/"
    )


def _differ_by_a_word(a: Recording, b: Recording) -> bool:
    return _words(a.name) != _words(b.name)


def _preference(recording: Recording) -> tuple[bool, bool, bool, int, str]:
    """Processed before raw, and C3D before its exports, since it keeps the events."""
    words = _words(recording.name)
    raw = "raw" in words or "px" in words
    return not any(map(_PROCESSED.fullmatch, words)), raw, "c3d" not in words, len(words), words[-1]


def _agree(a: Recording, b: Recording) -> bool:
    if (found := _difference(a, b)) is not None:
        difference, motion = found
        return difference <= max(_NAMED_ALIKE * motion, _AT_REST)
    # Markers and the skeleton that was fitted to them have only their duration in common.
    rates = (a.fps, b.fps) if a.fps and b.fps else (1, 1)
    return abs(len(a) / rates[0] - len(b) / rates[1]) < 1 / min(rates)


def _is_reworked(a: Recording, b: Recording) -> bool:
    if a.positions.shape != b.positions.shape or (found := _difference(a, b)) is None:
        return False
    marks = fingerprints([a.positions, b.positions])
    return found[0] < _NAMED_LONGER * found[1] and not len(Index(marks[:1]).find(marks[1]))


def _difference(a: Recording, b: Recording) -> tuple[float, float] | None:
    """How much distances between joints differ, and how much they vary, in the body's size.

    An export may have other axes, units and rate, and may be a part of the take.
    """
    shared = [pair for pair in enumerate(match_joints(a.joints, b.joints)) if pair[1] is not None]
    if len(shared) < 2 or a.positions.shape[2] != b.positions.shape[2]:
        return None
    rate = min(a.fps, b.fps) if a.fps and b.fps else None
    tracks = [_distances(r, [pair[n] for pair in shared], rate) for n, r in enumerate((a, b))]
    usual = [middle(track, 0) for track in tracks]
    if not (seen := (usual[0] > 0) & (usual[1] > 0)).any():
        return None
    scales = [own[seen].mean() for own in usual]
    short, long = sorted((t[:, seen] / s for t, s in zip(tracks, scales, strict=True)), key=len)
    short, long = (track - middle(short, 0) for track in (short, long))
    part, whole = np.nan_to_num(short), np.nan_to_num(long)
    costs = np.convolve(np.square(whole).sum(1), np.ones(len(part)), "valid")
    costs -= 2 * sum(map(np.correlate, whole.T, part.T))
    differences = short - long[costs.argmin() :][: len(short)]
    return float(middle(np.abs(differences).ravel(), 0)), float(middle(np.abs(short).ravel(), 0))


def _distances(recording: Recording, joints: list[int | None], rate: float | None) -> np.ndarray:
    step = recording.fps / rate if recording.fps and rate else 1
    frames = np.arange(0, len(recording) - 0.5, step).round().astype(int)
    points = recording.positions[frames][:, np.array(joints)].astype(float)
    across = points - np.roll(points, len(joints) // 2, 1)
    return np.linalg.norm(across[:, :: -(-len(joints) // _BONES)], axis=-1)
