"""What the columns of a pose table mean."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from casa.data.merge import listed
from casa.data.readers.units import METRES
from casa.data.table import Row
from casa.errors import InputError
from casa.skeleton.joint_names import fold

_CONFIDENCE = ("visibility", "likelihood", "confidence", "conf", "score", "vis", "prob", "c", "v")
_FIELDS = ("x", "y", "z", *_CONFIDENCE)
_ROLES = {
    "frame": "frame frames frameid frameidx frameindex framenumber framenum frameno fnum index",
    "time": "time times seconds timestamp t timesec timeseconds timestamps timestampsec",
    "milliseconds": "timems timestampms timemsec timemilliseconds milliseconds ms",
    "microseconds": "timeus timestampus timeμs timestampμs timestampusec microseconds",
    "nanoseconds": "timens timestampns nanoseconds",
    "joint": "joint jointname landmarkname keypointname bodypart marker landmark keypoint name "
    "label part node jointid landmarkid landmarkindex keypointid landmarkidx jointindex "
    "keypointindex keypointidx jointtype",
    "part": "type handedness hand",
    "person": "person personid personidx personindex track trackid trackingid trackerid individual "
    "body bodyid bodyindex skeleton skeletonid user userid player playerid instance instanceid "
    "animal animalid objectid subject subjectid id",
}
# Vectors that labs keep in columns like those of positions.
_NO_POSITION = re.compile(
    r"(?:^|[\W_\d])(?:cop|grf|acc|accel|gyro?|mag|vel|quat|rot|euler|gaze)(?:$|[\W_\d])"
    r"|force|moment|torque|power|(?<!tri)angle|angular|velocity|accelerat|acceleromet|gyroscope|magnet"
    r"|rotation|orientation|quaternion|bbox",
    re.IGNORECASE,
)
_BONY_ANGLE = re.compile(r"(inf|sup|acrom|scap|mandib|stern).*angle", re.IGNORECASE)
_FORCE_PLATE = re.compile(r"[FMC]\d?")  # Fx, My, Cz
_UNIT = re.compile(rf"[\s_(\[]+({'|'.join(METRES)}|px)[)\]]?$", re.IGNORECASE)
_NAMES = "|".join(_FIELDS)
_LONGEST_TITLE = 200  # the patterns backtrack
_APART = r"[\s_.:/-]+"
_PATTERNS = [
    re.compile(rf"(?P<joint>)(?P<field>{_NAMES})", re.IGNORECASE),
    re.compile(rf"(?P<joint>.+?){_APART}(?P<field>{_NAMES})", re.IGNORECASE),
    re.compile(rf"(?P<field>{_NAMES})(?:{_APART}|(?=\d))(?P<joint>.+)", re.IGNORECASE),
    re.compile(r"(?P<joint>.+?)(?P<field>[xyz]|visibility|confidence|score)", re.IGNORECASE),
]


@dataclass
class Columns:
    joints: dict[str, dict[str, int]] = field(default_factory=dict)
    """joint -> x, y, z or a confidence -> column. A long table has the one joint ""."""
    roles: dict[str, int] = field(default_factory=dict)
    units: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def axes(self) -> str:
        return "xyz" if any("z" in fields for fields in self.joints.values()) else "xy"


def confidence_column(fields: dict[str, int]) -> int | None:
    return next((fields[name] for name in _CONFIDENCE if name in fields), None)


def is_deeplabcut(cells: list[str]) -> bool:
    return len(cells) > 2 and cells[0].lower() in ("scorer", "individuals", "bodyparts")


def is_pose_header(cells: list[str]) -> bool:
    return is_deeplabcut(cells) or bool(_scan(tuple(cells))[0].joints)


def is_broken_header(cells: list[str]) -> bool:
    """Whether it has coordinates of several joints, but none whole."""
    return len(_scan(tuple(cells))[1]) > 1


def read_columns(header: Row) -> Columns:
    """The result is shared between files with the same header: do not change it."""
    columns, faults = _scan(tuple(header.cells))
    if faults:
        raise InputError(f"line {header.line}: {'; '.join(faults[:5])}")
    return columns


@lru_cache(maxsize=64)
def _scan(titles: tuple[str, ...]) -> tuple[Columns, list[str]]:
    columns, faults = Columns(), []
    cells = [cell if len(cell) <= _LONGEST_TITLE else "" for cell in titles]
    folded = [fold(cell) for cell in cells]
    for role, names in _ROLES.items():
        if found := [folded.index(name) for name in names.split() if name in folded]:
            columns.roles[role] = found[0]
    spelled: dict[str, str] = {}
    others: dict[str, None] = {}
    repeats: Counter[tuple[str, str]] = Counter()
    marked = set()  # joints with a coordinate that is plainly one, unlike the x of "index"
    for index, cell in enumerate(cells):
        unit = _UNIT.search(cell)
        bare = cell[: unit.start()] if unit else cell
        match = next(filter(None, (pattern.fullmatch(bare) for pattern in _PATTERNS)), None)
        if not match or index in columns.roles.values():
            continue
        if _NO_POSITION.search(match["joint"]) and not _BONY_ANGLE.search(match["joint"]):
            others[match["joint"]] = None
            continue
        joint = spelled.setdefault(match["joint"].casefold(), match["joint"])
        name = match["field"].lower()
        repeats[joint, name] += 1
        if (count := repeats[joint, name]) > 1 and name in "xyz" and not joint:
            faults.append(f"the column {cell} comes twice")
        elif count > 1:
            if name == "x":
                columns.notes.append(f"two joints are called {joint}; the second is {joint} (2)")
            joint = f"{joint} ({count})"
        columns.joints.setdefault(joint, {})[name] = index
        if name in "xyz" and match.re is not _PATTERNS[-1]:
            marked.add(joint)
        if unit and unit[1].lower() in METRES:
            columns.units[index] = unit[1].lower()
    if others:
        columns.notes.append(f"by their names no positions, so left out: {listed(others)}")
    whole = {joint: fields for joint, fields in columns.joints.items() if {"x", "y"} <= set(fields)}
    if "" in whole and ("joint" in columns.roles or len(whole) == 1):
        columns.joints = {"": whole[""]}
        if folded[columns.roles.get("person", 0)] == "id":  # here it may number joints or rows
            columns.roles.setdefault("joint", columns.roles.pop("person"))
    elif whole and all(map(_FORCE_PLATE.fullmatch, whole)) and {"F", "F1"} & set(whole):
        return Columns(), []
    else:
        columns.roles.pop("joint", None)
        columns.roles.pop("part", None)
        faults += [f"{j} lacks its x or y column" for j in sorted(marked - set(whole)) if j]
        columns.joints = {joint: fields for joint, fields in whole.items() if joint}
    for joint, fields in columns.joints.items():
        faults += [f"{joint} has no {axis} column" for axis in columns.axes if axis not in fields]
    return columns, faults
