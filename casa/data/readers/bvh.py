"""BVH: a tree of joints and their channels, turned into positions for all frames at once."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from casa.data.dataset import Recording, distinct
from casa.data.readers.units import frame_rate
from casa.data.table import Numbers, read_text
from casa.errors import InputError
from casa.util import limits

_MOTION = re.compile(
    r"^[ \t]*MOTION\s+Frames\s*:\s*(\d+)\s+Frame\s+Time\s*:\s*(\S+)", re.IGNORECASE | re.MULTILINE
)
_TOKEN = re.compile(
    r"(?P<joint>(?:ROOT|JOINT)[ \t]+(?P<name>[^\n{]+))|(?P<end>End\s+Site)"
    r"|(?P<open>\{)|(?P<close>\})"
    r"|OFFSET\s+(?P<offset>\S+\s+\S+\s+[^\s}]+)"
    r"|CHANNELS\s+(?P<count>\d+)(?P<channels>(?:\s+[XYZ](?:position|rotation|scale))*)"
    r"|(?P<other>\S+)",
    re.IGNORECASE,
)


@dataclass
class _Joint:
    name: str
    parent: int
    offset: np.ndarray = field(default_factory=lambda: np.zeros(3))
    channels: list[str] = field(default_factory=list)


def read_bvh(path: Path) -> Recording:
    """End sites are no joints. BVH names no unit, so lengths stay as the file has them."""
    text = read_text(path)
    start = re.match(r"\s*HIERARCHY", text, re.IGNORECASE)
    if not start:
        raise InputError("not a BVH file: it does not start with HIERARCHY")
    motion = _MOTION.search(text)
    if not motion:
        raise InputError("it has no MOTION section with Frames: and Frame Time:; is it cut short?")
    joints = _hierarchy(text, start.end(), motion.start())
    declared = int(motion[1])
    limits.check_recording(declared, len(joints))
    numbers, first_line = Numbers(" "), text.count("\n", 0, motion.end()) + 1
    (frame_time,) = numbers.read(first_line, [motion[2]], ["Frame Time"])
    columns = [f"{joint.name} {channel}" for joint in joints for channel in joint.channels]
    lines = enumerate(text[motion.end() :].split("\n"), first_line)
    rows = [(number, line) for number, line in lines if line.strip()]
    limits.check_recording(len(rows), len(joints))
    whole = len(rows) - bool(rows and len(rows[-1][1].split()) < len(columns))
    limits.check_declared(declared, whole)
    values = np.empty((len(rows), len(columns)))
    for frame, (number, line) in enumerate(rows):
        if len(cells := line.split()) != len(columns):
            raise InputError(f"line {number}: {len(cells)} values for {len(columns)} channels")
        values[frame] = numbers.read(number, cells, columns)
    numbers.finish()
    return Recording(
        path.stem,
        _positions(joints, values),
        distinct([joint.name for joint in joints]),
        frame_rate(1, frame_time),
        parents=tuple(joint.parent for joint in joints),
    )


def _hierarchy(text: str, start: int, end: int) -> list[_Joint]:
    joints: list[_Joint] = []
    inside: list[int | None] = []  # None is an end site
    opening: int | None = None
    for token in _TOKEN.finditer(text, start, end):
        current = inside[-1] if inside else None
        try:
            if token["joint"]:
                limits.check_count("joints", len(joints) + 1, limits.MAX_JOINTS)
                opening = len(joints)
                joints.append(_Joint(token["name"].strip(), -1 if current is None else current))
            elif token["end"]:
                opening = None
            elif token["open"]:
                inside.append(opening)
            elif token["other"] or not inside:
                raise ValueError(f"unexpected {token[0][:40]!r}")
            elif token["close"]:
                inside.pop()
            elif current is not None and token["offset"]:
                joints[current].offset = np.array(token["offset"].replace(",", ".").split(), float)
            elif current is not None:
                joints[current].channels = token["channels"].lower().split()
                if len(joints[current].channels) != int(token["count"]):
                    raise ValueError(f"CHANNELS does not list {token['count']} known channels")
        except ValueError as error:
            line = text.count("\n", 0, token.start()) + 1
            raise InputError(f"line {line}: {error}") from None
    if inside:
        raise InputError("the hierarchy lacks a closing brace")
    return joints


def _positions(joints: list[_Joint], values: np.ndarray) -> np.ndarray:
    frames, columns = len(values), iter(values.T)
    positions = np.zeros((frames, len(joints), 3))
    last_child = {joint.parent: index for index, joint in enumerate(joints)}
    turns: dict[int, np.ndarray] = {}
    for index, joint in enumerate(joints):
        shift, turn = np.tile(joint.offset, (frames, 1)), np.tile(np.eye(3), (frames, 1, 1))
        for channel, column in zip(joint.channels, columns, strict=False):
            axis = "xyz".index(channel[0])
            if channel.endswith("position"):  # it replaces the offset
                shift[:, axis] = column
            elif channel.endswith("rotation"):
                turn = turn @ _about(axis, np.radians(column))
        if joint.parent >= 0:
            parent = turns[joint.parent]
            shift = positions[:, joint.parent] + np.einsum("tij,tj->ti", parent, shift)
            turn = parent @ turn
            if last_child[joint.parent] == index:
                del turns[joint.parent]
        positions[:, index] = shift
        if index in last_child:
            turns[index] = turn
    return positions


def _about(axis: int, angles: np.ndarray) -> np.ndarray:
    a, b = (axis + 1) % 3, (axis + 2) % 3
    turn = np.zeros((len(angles), 3, 3))
    turn[:, axis, axis] = 1
    turn[:, a, a] = turn[:, b, b] = np.cos(angles)
    turn[:, b, a], turn[:, a, b] = np.sin(angles), -np.sin(angles)
    return turn
