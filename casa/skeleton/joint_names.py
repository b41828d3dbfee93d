"""One key for a joint, whatever convention names it.

>>> joint_keys(("mixamorig:LeftHand", "R_WRIST", "Hips"))
('left wrist', 'right wrist', 'pelvis')

A name is read in the light of its skeleton: `LeftHand` is the wrist unless there is a wrist too,
and `LeftShoulder` is the collar bone in a rig that goes on with `LeftArm` and `LeftForeArm`.
"""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

# Each part is claimed by the first of its spellings that a skeleton has.
_SIDED = {
    "clavicle": "clavicle collar collarbone",
    "shoulder": "shoulder sho shldr upperarm uparm arm humerus acromion acromium saj sae",
    "elbow": "elbow elb forearm lowerarm lowarm radius hle",
    "wrist": "wrist wri wra hand wristlat rsp",
    "hip": "hip hjc upleg upperleg thigh femur ftc",
    "knee": "knee kne lowerleg lowleg leg shin calf tibia fle",
    "ankle": "ankle ank foot fal",
    "heel": "heel hee calc fcc",
    "toe": "toe bigtoe footindex toebase toes 1sttoe toetip ball foot fm1",
    "smalltoe": "smalltoe 5thtoe fm5",
    "asis": "asis asi ias",
    "psis": "psis psi ips",
    "index1": "index1 handindex1 indexfingermcp indexmcp",
    "middle1": "middle1 handmiddle1 middlefingermcp middlemcp",
    "pinky1": "pinky1 handpinky1 pinkymcp little1",
    "eye": "eye",
    "ear": "ear",
}
_CENTRAL = {
    "pelvis": "pelvis midhip hips hipcenter hipcentre centerhip spinebase hip",
    "chest": "chest thorax spineshoulder shouldercenter",
    "c7": "c7 cv7",
} | {part: _SIDED[part] for part in ("index1", "middle1", "pinky1")}
_SPELLINGS = {spelling for spellings in _SIDED.values() for spelling in spellings.split()}
_SIDES = {"left": "left", "lt": "left", "l": "left", "right": "right", "rt": "right", "r": "right"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_PREFIX = re.compile(r"^.*[:|]|^(mixamorig|bip)\d*[ _]?(?=.)", re.IGNORECASE)


def fold(text: str) -> str:
    """Text without case, accents, spaces or punctuation."""
    return "".join(c for c in unicodedata.normalize("NFKD", text).casefold() if c.isalnum())


@lru_cache(maxsize=256)
def joint_keys(joints: tuple[str, ...]) -> tuple[str, ...]:
    """A distinct key per joint: `part`, `left part` or `right part`."""
    bare = [_PREFIX.sub("", name) for name in joints]
    folded = {fold(name) for name in bare}
    parsed = [_side_and_part(name, folded) for name in bare]
    renamed = {side: _claims(side, {p for s, p in parsed if s == side}) for side in dict(parsed)}
    keys = [f"{side} {renamed[side].get(part, part)}".strip() for side, part in parsed]
    counts = Counter(keys)
    # Names that differ only in what was stripped, such as two people's prefixes, stay whole.
    return tuple(k if counts[k] == 1 else f"={n}" for k, n in zip(keys, joints, strict=True))


def opposite(key: str) -> str | None:
    """The key of the same part on the other side; None for a central joint."""
    side, _, part = key.partition(" ")
    return {"left": f"right {part}", "right": f"left {part}"}.get(side)


def _side_and_part(name: str, skeleton: set[str]) -> tuple[str, str]:
    words = [fold(word) for word in _WORD.findall(unicodedata.normalize("NFC", name))]
    for index, word in enumerate(words):
        if word in _SIDES:
            return _SIDES[word], "".join(words[:index] + words[index + 1 :])
    whole = fold(name)
    for mark, other in (("left", "right"), ("right", "left"), ("l", "r"), ("r", "l")):
        # Glued on, a letter is a side only before a known part (LWRA) or with a twin (ASISl).
        start, end = whole.removesuffix(mark), whole.removeprefix(mark)
        if end != whole and (len(mark) > 1 or end in _SPELLINGS or other + end in skeleton):
            return _SIDES[mark], end
        if start != whole and start + other in skeleton:
            return _SIDES[mark], start
    return "", whole


def _claims(side: str, parts: set[str]) -> dict[str, str]:
    claims = {}
    is_rig = parts & {"arm", "upperarm", "uparm"} and parts & {"forearm", "lowerarm", "lowarm"}
    if side and is_rig and not parts & {"elbow", "elb", *_SIDED["clavicle"].split()}:
        claims["shoulder"] = "clavicle"
    for part, spellings in (_SIDED if side else _CENTRAL).items():
        free = [s for s in spellings.split() if s in parts and s not in claims]
        if free:
            claims[free[0]] = part
    return claims
