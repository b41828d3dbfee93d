"""OpenPose's file per frame, results of AlphaPose, COCO and MMPose, and COCO annotations."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from casa.data.dataset import Recording, distinct, unnamed
from casa.data.problems import NoMotion, Problems
from casa.data.readers.detections import MIN_CONFIDENCE, drop_unsure, to_recording
from casa.data.readers.keypoints import WHOLE_BODIES, keypoint_names
from casa.data.table import read_text
from casa.errors import InputError
from casa.util import limits

_NUMBERED = re.compile(r"(.*?)(\d{1,15})\D*")
_OPENPOSE_FIELDS = {"pose_keypoints_3d": 4, "pose_keypoints_2d": 3, "pose_keypoints": 3}


def is_openpose(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"people"' in file.read(200)


def video_of(frame_file: Path) -> str:
    """What comes before the frame number in an OpenPose file's name."""
    match = _NUMBERED.fullmatch(frame_file.stem)
    return match[1].rstrip("_-. ") if match else frame_file.stem


def read_openpose(name: str, files: Sequence[Path], least: float | None = None) -> Recording:
    """The body keypoints of one video; hands and face are left out."""
    limits.check_count("frames", len(files), limits.MAX_FRAMES)
    frames: list[int] = []
    people: list[np.ndarray] = []
    problems = Problems()
    for file in files:
        with problems.at(file):
            frame, content = _frame_number(file.stem), _load(file)
            if not isinstance(content, dict) or not isinstance(content.get("people"), list):
                raise InputError('not an OpenPose frame: it has no "people" list')
            found = [_openpose_person(person) for person in content["people"]] or [np.zeros((0, 3))]
            frames += [frame] * len(found)
            people += found
    problems.check()
    return _recording(name, frames, people, least)


def read_json(path: Path, least: float | None = None) -> Recording:
    content = _load(path)
    if isinstance(content, dict) and "people" in content:
        raise InputError("this is one OpenPose frame: give the folder that holds all of them")
    listed = content.get("instance_info") if isinstance(content, dict) else content
    first = listed[0] if listed and isinstance(listed, list) else None
    if _has(first, "instances"):
        return _read_mmpose(path.stem, content, least)
    if _has(first, "keypoint_scores") and not _has(first, "image_id"):
        raise InputError("this is MMPose's result for one image: run it on the video")
    if content and "keypoints" not in read_text(path):
        raise NoMotion("it holds no keypoints")
    coco = content if isinstance(content, dict) else {"annotations": content}
    try:
        results = [(a["image_id"], _points(a["keypoints"], 3)) for a in coco["annotations"]]
        images = {image["id"]: image.get("file_name") for image in coco.get("images", [])}
        names = next((c["keypoints"] for c in coco.get("categories", []) if "keypoints" in c), ())
        results += [(image, np.zeros((0, 3))) for image in images]
        frames = [_frame_number(Path(str(images.get(i) or i)).stem) for i, _ in results]
    except (KeyError, TypeError, AttributeError):
        raise InputError(
            'not COCO or AlphaPose JSON: each detection needs "image_id" and "keypoints"'
        ) from None
    if len(set(frames)) < len({image for image, _ in results}):
        raise InputError("different images share a frame number: a file must hold one video")
    return _recording(path.stem, frames, [points for _, points in results], least, names)


def _has(content: Any, key: str) -> bool:
    return isinstance(content, dict) and key in content


def _read_mmpose(name: str, content: Any, least: float | None) -> Recording:
    """Its demos write the frames under `instance_info`, and its inferencer writes them alone."""
    try:
        found = [
            (int(frame["frame_id"]), _mmpose_person(person))
            for frame in (content["instance_info"] if isinstance(content, dict) else content)
            for person in frame["instances"] or [None]
        ]
        meta = content["meta_info"] if _has(content, "meta_info") else {}
        names = sorted((int(at), joint) for at, joint in meta.get("keypoint_id2name", {}).items())
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(
            'not MMPose JSON: each frame needs "frame_id" and "instances", and each of those '
            '"keypoints" with as many "keypoint_scores"'
        ) from None
    people, joints = [points for _, points in found], [joint for _, joint in names]
    count, width = max(points.shape for points in people)
    if not joints and width == 4:  # in 3D, 17 joints are seldom COCO's
        joints = list(unnamed(count))
    return _recording(name, [frame for frame, _ in found], people, least, joints)


def _mmpose_person(person: Any) -> np.ndarray:
    if not person:
        return np.zeros((0, 3))
    points = np.array(person["keypoints"], float)
    points = points.reshape(-1, points.shape[-1])
    return np.c_[points, np.array(person.get("keypoint_scores", [1] * len(points)), float).ravel()]


def _load(path: Path) -> Any:
    text = read_text(path)
    if not text.strip():
        raise InputError("the file is empty")
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: not JSON, or cut short ({error.msg})") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None


def _frame_number(image: str) -> int:
    if match := _NUMBERED.fullmatch(image):
        return int(match[2])
    raise InputError(f"{image!r} has no frame number in it")


def _openpose_person(person: Any) -> np.ndarray:
    for field, width in _OPENPOSE_FIELDS.items():
        if isinstance(person, dict) and person.get(field):
            return _points(person[field], width)
    return np.zeros((0, 3))


def _points(values: Any, width: int) -> np.ndarray:
    try:
        return np.array(values, float).reshape(-1, width)
    except (TypeError, ValueError):
        raise InputError(f"keypoints must be numbers, {width} for each joint") from None


def _recording(
    name: str,
    frames: list[int],
    people: list[np.ndarray],
    least: float | None,
    names: Sequence[str] = (),
) -> Recording:
    """`people` end in a confidence column. An empty one stands for a frame with nobody in it."""
    shapes = {points.shape for points in people if points.size}
    if len(shapes) != 1:
        counts = " and ".join(str(count) for count, _ in sorted(shapes))
        raise InputError(f"it mixes {counts} keypoints" if shapes else "it shows nobody")
    (shape,) = shapes
    joints = distinct(list(map(str, names))) if len(names) == shape[0] else keypoint_names(shape[0])
    if shape[0] in WHOLE_BODIES:
        joints = joints[: len(keypoint_names(shape[0]))]
    limits.check_recording(len(set(frames)), len(joints))
    nobody = np.zeros(shape)
    values = np.stack([(points if points.size else nobody)[: len(joints)] for points in people])
    points = drop_unsure(
        values[..., :-1], values[..., -1], MIN_CONFIDENCE if least is None else least
    )
    return to_recording(name, np.array(frames), points, joints)
