"""What the columns of a pose table mean."""

import re
from dataclasses import dataclass, field

from casa.data.readers.units import METRES
from casa.data.table import Row
from casa.errors import InputError
from casa.skeleton.joint_names import fold

_CONFIDENCE = ("visibility", "likelihood", "confidence", "conf", "score", "vis", "prob", "c", "v")
_FIELDS = ("x", "y", "z", *_CONFIDENCE)
_ROLES = {
    "frame": "frame frames frameid frameidx frameindex framenumber framenum frameno index",
    "time": "time times seconds timestamp t timesec timeseconds timestamps",
    "milliseconds": "timems timestampms",
    "joint": "joint jointname landmarkname keypointname bodypart marker landmark keypoint name "
    "label part node jointid landmarkid landmarkindex keypointid",
    "person": "person personid track trackid individual subject",
}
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

    @property
    def axes(self) -> str:
        return "xyz" if any("z" in fields for fields in self.joints.values()) else "xy"


def confidence_column(fields: dict[str, int]) -> int | None:
    return next((fields[name] for name in _CONFIDENCE if name in fields), None)


def is_deeplabcut(cells: list[str]) -> bool:
    return len(cells) > 2 and cells[0].lower() in ("scorer", "individuals", "bodyparts")


def is_pose_header(cells: list[str]) -> bool:
    return is_deeplabcut(cells) or bool(_scan(cells)[0].joints)


def read_columns(header: Row) -> Columns:
    columns, faults = _scan(header.cells)
    for joint, fields in columns.joints.items():
        faults += [f"{joint} has no {axis} column" for axis in columns.axes if axis not in fields]
    if faults:
        raise InputError(f"line {header.line}: {'; '.join(faults[:5])}")
    return columns


def _scan(cells: list[str]) -> tuple[Columns, list[str]]:
    columns, faults = Columns(), []
    cells = [cell if len(cell) <= _LONGEST_TITLE else "" for cell in cells]
    folded = [fold(cell) for cell in cells]
    for role, names in _ROLES.items():
        if found := [folded.index(name) for name in names.split() if name in folded]:
            columns.roles[role] = found[0]
    spelled: dict[str, str] = {}
    marked = set()  # joints with a coordinate that is plainly one, unlike the x of "index"
    for index, cell in enumerate(cells):
        unit = _UNIT.search(cell)
        bare = cell[: unit.start()] if unit else cell
        match = next(filter(None, (pattern.fullmatch(bare) for pattern in _PATTERNS)), None)
        if not match or index in columns.roles.values():
            continue
        joint = spelled.setdefault(match["joint"].casefold(), match["joint"])
        fields, name = columns.joints.setdefault(joint, {}), match["field"].lower()
        if name in fields:
            faults.append(f"the column {cell} comes twice")
        fields[name] = index
        if name in "xyz" and match.re is not _PATTERNS[-1]:
            marked.add(joint)
        if unit and unit[1].lower() in METRES:
            columns.units[index] = unit[1].lower()
    whole = {joint: fields for joint, fields in columns.joints.items() if {"x", "y"} <= set(fields)}
    if "" in whole and ("joint" in columns.roles or len(whole) == 1):
        columns.joints = {"": whole[""]}
    else:
        columns.roles.pop("joint", None)
        faults += [f"{j} lacks its x or y column" for j in sorted(marked - set(whole)) if j]
        columns.joints = {joint: fields for joint, fields in whole.items() if joint}
    return columns, faults
