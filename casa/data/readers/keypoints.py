"""The joints of pose estimators whose files only number them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from casa.body.layouts import BODY_JOINTS, COCO_JOINTS, HAND_JOINTS
from casa.data.dataset import Recording, unnamed
from casa.data.wild import middle
from casa.skeleton.joint_names import joint_keys


def _both(*parts: str) -> tuple[str, ...]:
    return tuple(f"{side}_{part}" for part in parts for side in ("left", "right"))


def _one(side: str, parts: str) -> tuple[str, ...]:
    return tuple(f"{side}_{part}" for part in parts.split())


MEDIAPIPE = (
    "nose",
    *(f"{side}_eye{part}" for side in ("left", "right") for part in ("_inner", "", "_outer")),
    *_both("ear"),
    "mouth_left",
    "mouth_right",
    *_both("shoulder", "elbow", "wrist", "pinky", "index", "thumb"),
    *_both("hip", "knee", "ankle", "heel", "foot_index"),
)
_HAND = tuple(joint.removeprefix("left_") for joint in HAND_JOINTS[:21])
_ARM, _LEG = "shoulder elbow wrist", "hip knee ankle"
_SMPL = (
    *("pelvis", *_both("hip"), "spine1", *_both("knee"), "spine2", *_both("ankle"), "spine3"),
    *(*_both("foot"), "neck", *_both("collar"), "head", *_both("shoulder", "elbow", "wrist")),
)
_KINECT = (
    *("spine_base", "spine_mid", "neck", "head"),
    *(*_one("left", f"{_ARM} hand"), *_one("right", f"{_ARM} hand")),
    *(*_one("left", f"{_LEG} foot"), *_one("right", f"{_LEG} foot")),
)
_AZURE_ARM = f"clavicle {_ARM} hand hand_tip thumb"
_OPENPOSE_18 = tuple(joint for joint in BODY_JOINTS[:19] if joint != "mid_hip")

LAYOUTS = {
    "coco": COCO_JOINTS,
    "h36m": (
        *("pelvis", *_one("right", _LEG), *_one("left", _LEG), "spine", "thorax", "nose", "head"),
        *(*_one("left", _ARM), *_one("right", _ARM)),
    ),
    "mpii": (
        *(*_one("right", _LEG)[::-1], *_one("left", _LEG), "pelvis", "thorax", "neck", "head"),
        *(*_one("right", _ARM)[::-1], *_one("left", _ARM)),
    ),
    "openpose15": ("head", *_OPENPOSE_18[1:14], "torso"),
    "openpose18": _OPENPOSE_18,
    "openpose25": BODY_JOINTS,
    "halpe": (*COCO_JOINTS, "head", "neck", "mid_hip", *_both("big_toe", "small_toe", "heel")),
    "mediapipe": MEDIAPIPE,
    "smpl22": _SMPL,
    "smpl": (*_SMPL, *_both("hand")),
    "kinect1": _KINECT,
    "kinect2": (
        *(*_KINECT, "spine_shoulder"),
        *(*_one("left", "hand_tip thumb"), *_one("right", "hand_tip thumb")),
    ),
    "azure": (
        *("pelvis", "spine_navel", "spine_chest", "neck"),
        *(*_one("left", _AZURE_ARM), *_one("right", _AZURE_ARM)),
        *(*_one("left", f"{_LEG} foot"), *_one("right", f"{_LEG} foot")),
        *("head", "nose", *_one("left", "eye ear"), *_one("right", "eye ear")),
    ),
    "hand": _HAND,
    "hands": HAND_JOINTS,
}
# Of these, the body and feet are read.
WHOLE_BODIES = {133: (*COCO_JOINTS, *BODY_JOINTS[19:]), 136: LAYOUTS["halpe"]}
_IN_JSON = ("openpose15", "coco", "openpose18", "hand", "openpose25", "halpe", "mediapipe")
_FACE_MESHES = (468, 478)
_NUMBERED = re.compile(r"(.*?)[\s_.-]*(\d{1,4})")
_ANY_JOINT = re.compile(r"((pose|world|body)[\s_]?)*(landmark|lm|keypoint|kpt?|joint|point|j|p)?s?")

# Usual distances between joints: on a body in torso lengths, and on a hand in palm lengths.
_PROPORTIONS = {
    ("shoulder", "elbow"): 0.56,
    ("elbow", "wrist"): 0.5,
    ("shoulder", "hip"): 1.0,
    ("hip", "knee"): 0.8,
    ("knee", "ankle"): 0.78,
    ("shoulder", "knee"): 1.7,
    ("hip", "ankle"): 1.55,
    ("shoulder", "ankle"): 2.45,
    ("wrist", "index1"): 1.0,
    ("wrist", "pinky1"): 0.88,
    ("index1", "middle1"): 0.25,
    ("middle1", "ringmcp"): 0.22,
    ("ringmcp", "pinky1"): 0.22,
    ("middle1", "middlepip"): 0.45,
    ("middlepip", "middledip"): 0.28,
    ("middledip", "middletip"): 0.24,
}
_GOOD_FIT = 0.3  # the proportions are off by about this share
_CLEARLY = 1.5  # times worse must any other layout fit
_EXAMPLES, _EXAMPLE_FRAMES = 16, 64


def keypoint_names(count: int) -> tuple[str, ...]:
    """Names for the leading keypoints of an OpenPose or COCO-style list."""
    known = {len(LAYOUTS[name]): LAYOUTS[name] for name in _IN_JSON} | WHOLE_BODIES
    return known.get(count, unnamed(count))


def layouts_of(count: int) -> list[str]:
    return [name for name, joints in LAYOUTS.items() if len(joints) == count]


@lru_cache(maxsize=64)
def table_joints(titles: tuple[str, ...]) -> tuple[tuple[str | None, ...], tuple[str, ...]]:
    """Names for a table's joints, None for those that are left out, and notes.

    Joints may be numbered as a whole, or part by part as in `pose_0` and `left_hand_0`.
    """
    groups: dict[str, dict[int, int]] = defaultdict(dict)
    for at, match in enumerate(map(_NUMBERED.fullmatch, titles)):
        if match:
            groups[match[1].lower()][int(match[2])] = at
    names: list[str | None] = list(titles)
    notes: tuple[str, ...] = ()
    for prefix, places in groups.items():
        first, count = min(places), len(places)
        if first > 1 or max(places) != first + count - 1:
            continue
        layout = _part_layout(prefix, count, alone=count == len(titles))
        if layout is not None:
            for number, at in places.items():
                names[at] = layout[number - first] if number - first < len(layout) else None
            if layout is _HAND:
                notes += (f"its {count} numbered joints are taken as those of a hand",)
            if len(layout) < count:
                notes += (f"{count - len(layout)} points of the face, hands or box were left out",)
    for places in groups.values():  # a body and its hands each have a wrist
        if len(places) == len(_HAND) and names.count(wrist := names[places[min(places)]]) > 1:
            names[places[min(places)]] = wrist and wrist.replace("_wrist", "_hand_wrist")
    given = [name for name in names if name is not None]
    return (tuple(names), notes) if len(set(given)) == len(given) else (titles, ())


def _part_layout(prefix: str, count: int, alone: bool) -> Sequence[str] | None:
    general = bool(_ANY_JOINT.fullmatch(prefix))
    side = re.match(r"(?:hand[\s_]?)?(left|right|[lr](?=h|_|$))", prefix)
    if count == len(MEDIAPIPE) and (general or "pose" in prefix):
        return MEDIAPIPE
    if count == len(_HAND) and side:
        return _one("left" if side[1][0] == "l" else "right", " ".join(_HAND))
    if count == len(_HAND) and alone and (general or "hand" in prefix):
        return _HAND
    is_box = count == 2 and not prefix  # x1, y1, x2, y2
    if (count in _FACE_MESHES or is_box) and not alone:
        return ()
    return WHOLE_BODIES.get(count, unnamed(count)) if general and alone else None


def with_layouts(recordings: Sequence[Recording]) -> tuple[list[Recording], list[str]]:
    """Names the numbered joints whose bones show one known layout, and says so.

    Recordings with the same number of joints are judged together, so they get the same names.
    """
    groups: dict[int, list[Recording]] = defaultdict(list)
    for r in recordings:
        if r.joints[0] == "joint_0" and r.joints == unnamed(len(r.joints)):
            groups[len(r.joints)].append(r)
    named: dict[Recording, Recording] = {}
    notes = []
    for count, group in groups.items():
        examples = group[:: -(-len(group) // _EXAMPLES)]
        misfits = {name: misfit(LAYOUTS[name], examples) for name in layouts_of(count)}
        best = min(misfits.values(), default=np.inf)
        fitting = [name for name in misfits if misfits[name] <= _CLEARLY * best]
        if best < _GOOD_FIT and len(fitting) == 1:
            named |= {r: replace(r, joints=LAYOUTS[fitting[0]]) for r in group}
            notes.append(f"by their bones, the {count} numbered joints are those of {fitting[0]}")
    return [named.get(r, r) for r in recordings], notes


def misfit(layout: tuple[str, ...], recordings: Sequence[Recording]) -> float:
    """How far the distances between joints are from those of a body with these names."""
    keys = {key.replace("finger", ""): at for at, key in enumerate(joint_keys(layout))}
    bones = [
        (keys[side + a], keys[side + b], length)
        for side in ("left ", "right ", "")
        for (a, b), length in _PROPORTIONS.items()
        if side + a in keys and side + b in keys
    ]
    starts, ends, expected = map(list, zip(*bones, strict=True))
    errors = []
    for recording in recordings:
        positions = recording.positions[:: -(-len(recording) // _EXAMPLE_FRAMES)]
        lengths = np.linalg.norm(positions[:, starts] - positions[:, ends], axis=-1)
        ratios = middle(lengths, 0, 0.8) / expected  # in 2D, a bone is often seen shortened
        if 2 * (seen := np.isfinite(ratios)).sum() > len(bones):
            errors.append(np.log(ratios[seen] + 1e-12).std())
    return float(np.median(errors)) if errors else np.inf
