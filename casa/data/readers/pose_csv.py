"""Pose tables: wide (a row per frame), long (a row per frame and joint) and DeepLabCut's."""

import re

import numpy as np

from casa.data.dataset import Recording
from casa.data.problems import NoMotion
from casa.data.readers import clock
from casa.data.readers.columns import (
    is_broken_header,
    is_deeplabcut,
    is_pose_header,
    read_columns,
)
from casa.data.readers.detections import MIN_CONFIDENCE, to_recording
from casa.data.readers.keypoints import table_joints
from casa.data.readers.pose_rows import Rows
from casa.data.table import Row, Sheet, find_table
from casa.errors import InputError
from casa.util import limits

DEEPLABCUT_CONFIDENCE = 0.6  # its own default cutoff
_INDIVIDUAL = "::"  # joins DeepLabCut's individual and body part
_MOST_PEOPLE = 6
_NUMBERS = re.compile(r"\s*(?:[-+\d.eE]*[,;\t]){11}")


def read_csv(name: str, text: str, least: float | None = None) -> Recording:
    table = find_table(text, is_pose_header)
    if table is None:
        raise (InputError if _looks_damaged(text) else NoMotion)(
            "no pose columns: the header needs names like nose_x, nose_y; "
            "or frame, joint, x, y; or DeepLabCut's three rows"
        )
    default = MIN_CONFIDENCE
    if is_deeplabcut(table.header.cells):
        table, default = table._replace(header=_deeplabcut_header(table)), DEEPLABCUT_CONFIDENCE
    columns = read_columns(table.header)
    if not columns.joints:
        raise NoMotion("this DeepLabCut table has no x and y columns")
    long, roles = "" in columns.joints, set(columns.roles)
    if long and not ("joint" in roles and roles & {"frame", *clock.SECONDS}):
        at = columns.roles.get("joint")
        joints = [row.cells[at : at + 1] for row in table.rows] if at is not None else []
        raise (InputError if joints and joints.count(joints[0]) > 1 else NoMotion)(
            f"line {table.header.line}: with x and y, frame and joint are needed too"
        )
    limits.check_count("joints", len(columns.joints), limits.MAX_JOINTS)
    if not long and "person" not in roles and len(text) > 2 * limits.MAX_FRAMES:
        _check_length(table)
    rows = Rows(table, columns)
    points = rows.points(default if least is None else least)
    frames = _frames(rows, points)
    times, role = rows.times()
    fps, notes = (None, []) if times is None else clock.rate_of(frames, times, role)
    if long:
        frames, points, titles = _widen(rows, frames, points[:, 0])
    else:
        frames, points, titles = _individuals(frames, points, list(columns.joints))
    names, said = table_joints(tuple(titles))
    if None in names:
        points = points[:, [name is not None for name in names]]
    kept = [name for name in names if name is not None]
    return to_recording(name, frames, points, kept, fps, [*columns.notes, *notes, *said])


def _looks_damaged(text: str) -> bool:
    """Whether it is no table, or has lost its header or a part of that."""
    no_table = "\0" in text or not re.search(r"[,;\t].*\n|\n\s*\S", text)
    return no_table or bool(_NUMBERS.match(text) or find_table(text, is_broken_header, 1))


def _check_length(table: Sheet) -> None:
    if table.text.count("\n") > limits.MAX_FRAMES:
        body = table.text.split("\n", table.header.line)[-1]
        limits.check_count("frames", sum(1 for _ in re.finditer(r"\d.*", body)), limits.MAX_FRAMES)


def _frames(rows: Rows, points: np.ndarray) -> np.ndarray:
    """Each row's frame. A column like `index` may only count the rows of several people."""
    numbers, (times, _) = rows.frame_numbers(), rows.times()
    people, names = rows.codes("person")
    if numbers is not None and (np.diff(numbers) <= 0).any():
        if not rows.is_long:
            _refuse_repeats(rows, np.stack([numbers, people], 1))
        return numbers
    timed = times is not None and np.isfinite(times).all()
    if times is not None and timed and (rows.is_long or _share_times(times, people, points)):
        return clock.frames_by_time(times)
    if len(names) > 1 and np.count_nonzero(np.diff(people)) > len(names):  # they take turns
        return clock.frames_by_person(people)
    if numbers is not None:
        return numbers
    if times is not None and timed and (np.diff(times) > 0).all():
        return clock.frames_by_time(times)
    return np.arange(len(people))


def _share_times(times: np.ndarray, people: np.ndarray, points: np.ndarray) -> bool:
    """Whether rows of one time are different people, and not the work of a coarse clock."""
    if (np.diff(times) > 0).all():
        return False
    if people.any():
        return len(np.unique(np.c_[times, people], axis=0)) == len(times)
    same = np.flatnonzero(np.diff(times[:-_MOST_PEOPLE]) == 0)
    if not len(same):
        return False
    next_row, *later_rows = (
        np.median(np.nansum(np.abs(points[same + n] - points[same]), (1, 2)))
        for n in range(1, _MOST_PEOPLE + 1)
    )
    return bool(next_row > 3 * min(later_rows))


def _deeplabcut_header(table: Sheet) -> Row:
    """Its header rows as one wide header. Labelled data name each image in one column or three."""
    rows, row = {}, table.header
    while (kind := row.cells[0].lower()) != "coords":
        rows[kind] = row.cells[1:]
        row = next(table.rows, Row(0, [""]))
        if row.cells[0].lower() not in ("individuals", "bodyparts", "coords"):
            raise InputError("a DeepLabCut header needs the rows bodyparts and coords")
    parts = rows.get("bodyparts", [])
    if not any(parts) or not any(row.cells[1:]):
        raise InputError("a DeepLabCut header needs the rows bodyparts and coords")
    owners = rows.get("individuals", [""] * len(parts))
    cells = [""] + [
        f"{owner}{_INDIVIDUAL}{part}_{coord}".removeprefix(_INDIVIDUAL)
        if part and owner != "single" and coord.lower() in ("x", "y", "z", "likelihood")
        else ""
        for owner, part, coord in zip(owners, parts, row.cells[1:], strict=False)
    ]
    cells[min(next(at for at, coord in enumerate(row.cells[1:]) if coord), len(cells) - 1)] = (
        "frame"
    )
    return Row(row.line, cells)


def _individuals(
    frames: np.ndarray, points: np.ndarray, joints: list[str]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Give each of DeepLabCut's individuals rows of their own."""
    if _INDIVIDUAL not in joints[0]:
        return frames, points, joints
    pairs = [joint.rpartition(_INDIVIDUAL)[::2] for joint in joints]
    owners, parts = (list(dict.fromkeys(side)) for side in zip(*pairs, strict=True))
    spread = np.full((len(owners), len(frames), len(parts), points.shape[2]), np.nan)
    for column, (owner, part) in enumerate(pairs):
        spread[owners.index(owner), :, parts.index(part)] = points[:, column]
    return np.tile(frames, len(owners)), np.concatenate(spread), parts


def _widen(
    rows: Rows, frames: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    (joint, names), (person, _) = rows.codes("joint"), rows.codes("person")
    if "" in names:
        raise InputError(f"line {rows.lines[rows.texts['joint'].index('')]}: the joint has no name")
    part, parts = rows.codes("part")
    keys = np.stack([frames, person, joint], 1)
    if len(parts) > 1 and len(np.unique(keys, axis=0)) < len(keys):  # each hand counts from 0
        pairs, joint = np.unique(part * len(names) + joint, return_inverse=True)
        names = [f"{parts[pair // len(names)]}_{names[pair % len(names)]}" for pair in pairs]
    moments, frame = np.unique(frames, return_inverse=True)
    people = int(person.max()) + 1
    detections, which = np.unique(frame * people + person, return_inverse=True)
    limits.check_recording(len(detections), len(names))
    if np.bincount(which * len(names) + joint).max() > 1:
        _refuse_repeats(rows, np.stack([frames, person, joint], 1))
    wide = np.full((len(detections), len(names), points.shape[1]), np.nan)
    wide[which, joint] = points
    return moments[detections // people], wide, names


def _refuse_repeats(rows: Rows, keys: np.ndarray) -> None:
    _, first, which = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    earlier = first[which.ravel()]
    for row in np.flatnonzero(earlier != np.arange(len(keys)))[:1]:
        raise InputError(
            f"line {rows.lines[row]} repeats frame {keys[row, 0]} of line "
            f"{rows.lines[earlier[row]]}. A file holds one recording; people need a person column"
        )
