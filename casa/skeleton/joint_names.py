"""One key for a joint, whatever convention names it.

>>> joint_keys(("mixamorig:LeftHand", "R_WRIST", "Hips"))
('left wrist', 'right wrist', 'pelvis')

A name is read in the light of its skeleton: `LeftHand` is the wrist unless there is a wrist too,
and `LeftShoulder` is the collar bone in a rig that goes on with `LeftArm` and `LeftForeArm`.
A prefix that most names share, or a suffix that all do, is dropped if that shows more known parts.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

# Each part is claimed by the first of its spellings that a skeleton has.
_SIDED = {
    "clavicle": "clavicle collar collarbone",
    "shoulder": "shoulder sho shldr upperarm uparm arm humerus acromion acromium saj sae "
    "uarm should acr shouldertop",
    "elbow": "elbow elb forearm lowerarm lowarm radius hle larm farm elbowout",
    "wrist": "wrist wri wra hand wristlat rsp wristout",
    "hip": "hip hjc upleg upperleg thigh femur ftc",
    "knee": "knee kne lowerleg lowleg leg shin calf tibia fle shank kneeout",
    "ankle": "ankle ank foot fal ankleout",
    "heel": "heel hee calc fcc cal heelback",
    "toe": "toe bigtoe footindex toebase toes 1sttoe toetip ball foot fm1",
    "smalltoe": "smalltoe 5thtoe fm5",
    "asis": "asis asi ias fwt waistfront",
    "psis": "psis psi ips bwt waistback",
    "index1": "index1 handindex1 indexfingermcp indexmcp",
    "middle1": "middle1 handmiddle1 middlefingermcp middlemcp",
    "pinky1": "pinky1 handpinky1 pinkymcp pinkyfingermcp littlefingermcp little1",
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
_PREFIX = re.compile(r"^.*[:|]|^(mixamorig|bip)\d*[ _]?(?=.)|^pose[_.](?=\D)", re.IGNORECASE)
_KNOWN = {*_SIDED, *_CENTRAL, "head", "neck", "nose", "tail"}
_SEGMENTS = {"trunk", "torso", "spine", "back", "thumb", "index", "middle", "ring", "pinky", "face"}
_FOREARMS = {"forearm", "lowerarm", "lowarm", "larm", "farm"}
_CHESTS = ("chest2", "chest3", "chest4", "upperchest")


def fold(text: str) -> str:
    """Text without case, accents, spaces or punctuation."""
    return "".join(c for c in unicodedata.normalize("NFKD", text).casefold() if c.isalnum())


@lru_cache(maxsize=256)
def joint_keys(joints: tuple[str, ...]) -> tuple[str, ...]:
    """A distinct key per joint: `part`, `left part` or `right part`."""
    keys = _keys(bare_names(joints))
    counts = Counter(keys)
    return tuple(k if counts[k] == 1 else f"={n}" for k, n in zip(keys, joints, strict=True))


@lru_cache(maxsize=256)
def bare_names(joints: tuple[str, ...]) -> tuple[str, ...]:
    """The names without their subject's or rig's. Thigh:Marker1 and Shank:Marker1 keep theirs."""
    stripped = [_PREFIX.sub("", name) for name in joints]
    counts = Counter(stripped)
    names = [bare if counts[bare] == 1 else n for bare, n in zip(stripped, joints, strict=True)]
    if len(names) < 2:
        return tuple(names)
    typical = sorted(names)[len(names) // 2]
    words = list(_WORD.finditer(typical))
    prefixes = [typical[: word.start()] for word in words[1:]]
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    prefixes.append(typical[: len(list(shared))])
    choices = [names] + [
        [name.removeprefix(prefix) or name for name in names]
        for prefix in prefixes
        if 2 * sum(name.startswith(prefix) for name in names) > len(names)
        and (not is_body_part(prefix) or _has_sides(name.removeprefix(prefix) for name in names))
    ]
    choices += [
        [name.removesuffix(suffix) for name in choice]
        for suffix in (typical[word.end() :] for word in words[:-1])
        if all(name.endswith(suffix) for name in names) and not is_body_part(suffix)
        for choice in choices
    ]
    return tuple(max(choices, key=lambda choice: sum(map(is_known, set(_keys(choice))))))


def is_known(key: str) -> bool:
    """Whether a key is that of a part which casa knows by name."""
    return key.rpartition(" ")[2] in _KNOWN


def is_body_part(text: str) -> bool:
    """Whether a prefix names a side or a segment, as in `RThigh:`, and so no person."""
    side, part = _side_and_part(text, set())
    part = part.rstrip("0123456789")
    return part in _SPELLINGS | _KNOWN | _SEGMENTS or (bool(side) and not part)


def _has_sides(names: Iterable[str]) -> bool:
    return {_side_and_part(name, set())[0] for name in names} >= {"left", "right"}


def _keys(bare: Sequence[str]) -> list[str]:
    folded = {fold(name) for name in bare}
    parsed = [_side_and_part(name, folded) for name in bare]
    renamed = {side: _claims(side, {p for s, p in parsed if s == side}) for side in dict(parsed)}
    return [f"{side} {renamed[side].get(part, part)}".strip() for side, part in parsed]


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
    is_rig = parts & {"arm", "upperarm", "uparm", "uarm"} and parts & _FOREARMS
    if side and is_rig and not parts & {"elbow", "elb", *_SIDED["clavicle"].split()}:
        claims["shoulder"] = "clavicle"
    higher = [chest for chest in _CHESTS if chest in parts]
    if higher and not side:  # Xsens calls the lowest joint of the spine Chest
        claims |= {"chest": "chest1", higher[-1]: "chest"}
    for part, spellings in (_SIDED if side else _CENTRAL).items():
        free = [s for s in spellings.split() if s in parts and s not in claims]
        if free and part not in claims.values():
            claims[free[0]] = part
    return claims
