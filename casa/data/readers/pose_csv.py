"""Pose tables: wide (a row per frame), long (a row per frame and joint) and DeepLabCut's."""

import dataclasses
import re
from itertools import chain, islice
from pathlib import Path

import numpy as np

from casa.data.dataset import Recording, unnamed
from casa.data.readers.columns import (
    Columns,
    confidence_column,
    is_deeplabcut,
    is_pose_header,
    read_columns,
)
from casa.data.readers.detections import MIN_CONFIDENCE, drop_unsure, to_recording
from casa.data.readers.keypoints import MEDIAPIPE
from casa.data.readers.units import METRES, frame_rate
from casa.data.table import Numbers, Row, Sheet, check_width, find_table, read_text
from casa.errors import InputError
from casa.util import limits

DEEPLABCUT_CONFIDENCE = 0.6  # its own default cutoff
_INDIVIDUAL = "::"  # joins DeepLabCut's individual and body part
_IMAGE = re.compile(r"(\d{1,15})\.(?:png|jpe?g)$", re.IGNORECASE)
_NUMBERED = re.compile(r"(?:landmark|lm|keypoint|kp|joint|point|pose)?[\s_]*(\d+)", re.IGNORECASE)


def read_csv(path: Path, least: float | None = None) -> Recording:
    text = read_text(path)
    table = find_table(text, is_pose_header)
    if table is None:
        raise InputError(
            "no pose columns: the header needs names like nose_x, nose_y; "
            "or frame, joint, x, y; or DeepLabCut's three rows"
        )
    default = MIN_CONFIDENCE
    if is_deeplabcut(table.header.cells):
        table, default = table._replace(header=_deeplabcut_header(table)), DEEPLABCUT_CONFIDENCE
    columns = read_columns(table.header)
    long = "" in columns.joints
    if long and not ("joint" in columns.roles and {"frame", "time"} & set(columns.roles)):
        raise InputError(f"line {table.header.line}: with x and y, frame and joint are needed too")
    limits.check_count("joints", len(columns.joints), limits.MAX_JOINTS)
    if not long and "person" not in columns.roles and text.count("\n") > limits.MAX_FRAMES:
        body = text.split("\n", table.header.line)[-1]
        limits.check_count("frames", sum(1 for _ in re.finditer(r"\d.*", body)), limits.MAX_FRAMES)
    rows = _Rows(table, columns)
    points = rows.points(default if least is None else least)
    frames = rows.frames(long)
    if long:
        frames, points, joints = _widen(rows, frames, points[:, 0])
    else:
        _refuse_repeats(rows, np.stack([frames, rows.codes("person")[0]], 1))
        frames, points, joints = _individuals(frames, points, list(columns.joints))
    recording = to_recording(path.stem, frames, points, _names(joints))
    return dataclasses.replace(recording, fps=rows.fps(len(recording), long))


class _Rows:
    """The body of a table: its numbers, and the cells that name joints and people."""

    def __init__(self, table: Sheet, columns: Columns) -> None:
        header, roles, self.columns = table.header, columns.roles, columns
        first = list(islice(table.rows, 1))
        if first and ":" in dict(enumerate(first[0].cells)).get(roles.get("time", -1), ""):
            del roles["time"]  # a time of day
        numeric = [index for fields in columns.joints.values() for index in fields.values()]
        numeric += [roles[role] for role in ("frame", "time", "milliseconds") if role in roles]
        titles, needed = [header.cells[index] for index in numeric], max(*numeric, *roles.values())
        numbers, values = Numbers(table.delimiter), []
        self.lines: list[int] = []
        self.texts: dict[str, list[str]] = {r: [] for r in ("joint", "person") if r in roles}
        for row in chain(first, table.rows):
            if row.cells == header.cells:  # repeated where files were joined
                continue
            check_width(row, header)
            if row.after_empty and "frame" not in roles and "" not in columns.joints:
                raise InputError(
                    f"the empty row before line {row.line} may be a frame with no detection, or "
                    "nothing: add a frame column, write nan in the row, or delete it"
                )
            cells = row.cells + [""] * needed if len(row.cells) == 1 else row.cells
            if len(cells) <= needed:
                raise InputError(
                    f"line {row.line}: {len(cells)} cells under a header of {len(header.cells)}; "
                    "is the file cut short?"
                )
            if "frame" in roles and (image := _IMAGE.search(cells[roles["frame"]])):
                cells[roles["frame"]] = image[1]
            values.append(numbers.read(row.line, [cells[index] for index in numeric], titles))
            self.lines.append(row.line)
            for role, texts in self.texts.items():
                texts.append(cells[roles[role]])
        numbers.finish()
        if not values:
            raise InputError("there are no rows under the header")
        self.values = dict(zip(numeric, np.array(values).T, strict=True))

    def points(self, least: float) -> np.ndarray:
        """[rows, joints, dims], in metres where a column names its unit."""
        joints = []
        for fields in self.columns.joints.values():
            indices = [fields[axis] for axis in self.columns.axes]
            scale = [METRES.get(self.columns.units.get(index, ""), 1.0) for index in indices]
            points = np.stack([self.values[index] for index in indices], 1) * scale
            sure = confidence_column(fields)
            joints.append(points if sure is None else drop_unsure(points, self.values[sure], least))
        return np.stack(joints, 1)

    def role(self, name: str) -> np.ndarray | None:
        return self.values.get(self.columns.roles.get(name, -1))

    def frames(self, long: bool) -> np.ndarray:
        frames, time = self.role("frame"), self.role("time")
        if frames is None:
            if time is not None and (long or "person" in self.texts):  # rows share a time
                return np.unique(time, return_inverse=True)[1]
            return np.arange(len(self.lines))
        if (bad := ~(np.abs(frames) < 1e15) | (frames != np.round(frames))).any():
            raise InputError(f"line {self.lines[bad.argmax()]}: the frame must be a whole number")
        return frames.astype(np.int64)

    def codes(self, role: str) -> tuple[np.ndarray, list[str]]:
        """Each row's joint or person as a number, and the names in order of appearance."""
        texts = self.texts.get(role, [""] * len(self.lines))
        known: dict[str, tuple[int, str]] = {}
        codes = [known.setdefault(text.casefold(), (len(known), text))[0] for text in texts]
        return np.array(codes), [text for _, text in known.values()]

    def fps(self, length: int, long: bool) -> float | None:
        frames = self.frames(long)
        for role, seconds in (("time", 1), ("milliseconds", 1e-3)):
            time = self.role(role)
            if time is not None and length > 1 and (timed := np.isfinite(time)).any():
                steps = (length - 1) * np.ptp(frames[timed]) / np.ptp(frames)
                rate = frame_rate(steps, np.ptp(time[timed]) * seconds)
                return rate if rate and rate > 1 else None  # else the unit is not seconds
        return None


def _deeplabcut_header(table: Sheet) -> Row:
    """Its header rows as one wide header."""
    rows, row = {}, table.header
    while (kind := row.cells[0].lower()) != "coords":
        rows[kind] = row.cells[1:]
        row = next(table.rows, Row(0, [""]))
        if row.cells[0].lower() not in ("individuals", "bodyparts", "coords"):
            raise InputError("a DeepLabCut header needs the rows bodyparts and coords")
    parts = rows.get("bodyparts", [])
    owners = rows.get("individuals", [""] * len(parts))
    cells = [
        f"{owner}{_INDIVIDUAL}{part}_{coord}".removeprefix(_INDIVIDUAL)
        if part and owner != "single"
        else ""
        for owner, part, coord in zip(owners, parts, row.cells[1:], strict=False)
    ]
    return Row(row.line, ["frame", *cells])


def _individuals(
    frames: np.ndarray, points: np.ndarray, joints: list[str]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Give each of DeepLabCut's individuals rows of their own."""
    pairs = [joint.rpartition(_INDIVIDUAL)[::2] for joint in joints]
    owners, parts = (list(dict.fromkeys(side)) for side in zip(*pairs, strict=True))
    spread = np.full((len(owners), len(frames), len(parts), points.shape[2]), np.nan)
    for column, (owner, part) in enumerate(pairs):
        spread[owners.index(owner), :, parts.index(part)] = points[:, column]
    return np.tile(frames, len(owners)), np.concatenate(spread), parts


def _widen(
    rows: _Rows, frames: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    (joint, names), (person, _) = rows.codes("joint"), rows.codes("person")
    if "" in names:
        raise InputError(f"line {rows.lines[rows.texts['joint'].index('')]}: the joint has no name")
    _refuse_repeats(rows, np.stack([frames, person, joint], 1))
    detections, which = np.unique(np.stack([frames, person], 1), axis=0, return_inverse=True)
    limits.check_recording(len(detections), len(names))
    wide = np.full((len(detections), len(names), points.shape[1]), np.nan)
    wide[which.ravel(), joint] = points
    return detections[:, 0], wide, names


def _refuse_repeats(rows: _Rows, keys: np.ndarray) -> None:
    _, first, which = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    earlier = first[which.ravel()]
    for row in np.flatnonzero(earlier != np.arange(len(keys)))[:1]:
        raise InputError(
            f"line {rows.lines[row]} repeats frame {keys[row, 0]} of line "
            f"{rows.lines[earlier[row]]}. A file holds one recording; people need a person column"
        )


def _names(joints: list[str]) -> tuple[str, ...]:
    """33 numbered joints are MediaPipe's. Other counts fit several conventions."""
    numbers = [int(match[1]) for match in map(_NUMBERED.fullmatch, joints) if match]
    first = min(numbers, default=0)
    if sorted(numbers) != list(range(first, first + len(joints))) or first > 1:
        return tuple(joints)
    layout = MEDIAPIPE if len(joints) == len(MEDIAPIPE) else unnamed(len(joints))
    return tuple(layout[number - first] for number in numbers)
