"""A recording as a stick figure: upright, facing the viewer, and about one unit in radius."""

from dataclasses import dataclass

import numpy as np

from casa.data.dataset import Recording
from casa.preprocess import gaps
from casa.skeleton import body_frame
from casa.skeleton.joint_names import joint_keys
from casa.skeleton.structure import body_joints, bone_tree

SIDE_COLOURS = {"left": "#0072b2", "right": "#d55e00", "": "#555b66"}
_NAMED_BONES = [
    ("left shoulder", "right shoulder"),
    ("left hip", "right hip"),
    ("left shoulder", "left hip"),
    ("right shoulder", "right hip"),
]


@dataclass(frozen=True)
class StickFigure:
    points: np.ndarray
    """[T, J, 3]: right, up, towards the viewer. NaN for a joint that is never seen."""
    bones: list[tuple[int, int]]
    colours: list[str]
    """Per joint, by its side."""


def stick_figure(recording: Recording) -> StickFigure:
    keys = joint_keys(recording.joints)
    points = gaps.interpolate(recording.positions.astype(np.float64))
    points[:, np.setdiff1d(range(len(keys)), body_joints(recording.joints, recording.parents))] = (
        np.nan
    )
    seen = np.isfinite(points[0, :, 0])
    if seen.any():
        points = points - points[:, seen].mean(1, keepdims=True)
        points /= max(np.quantile(np.linalg.norm(points[:, seen], axis=-1), 0.98), 1e-12)
        points = points @ _view(np.nan_to_num(points), keys, seen).T
    bones = [bone for bone in _bones(recording, keys) if seen[list(bone)].all()]
    colours = [SIDE_COLOURS.get(key.split(" ")[0], SIDE_COLOURS[""]) for key in keys]
    return StickFigure(points, bones, colours)


def _bones(recording: Recording, keys: tuple[str, ...]) -> list[tuple[int, int]]:
    parents = recording.parents or bone_tree([recording.positions], recording.joints)
    bones = [(parent, joint) for joint, parent in enumerate(parents) if parent >= 0]
    if not recording.parents and "pelvis" not in keys:
        bones += [(keys.index(a), keys.index(b)) for a, b in _NAMED_BONES if {a, b} <= set(keys)]
    return bones


def _view(points: np.ndarray, keys: tuple[str, ...], seen: np.ndarray) -> np.ndarray:
    """Rows right, up and towards the viewer. Files do not say which of their axes is up."""
    chest, pelvis, right = (
        [joint for joint in body_frame.landmark(name, keys) if seen[joint]]
        for name in ("chest", "pelvis", "right_shoulder")
    )
    pose = np.median(points, axis=0)
    dims = pose.shape[1]
    spine = pose[chest].mean(0) - pose[pelvis].mean(0) if chest and pelvis else None
    if dims == 2:  # without a torso to tell, these are image coordinates, whose y points down
        return np.array([[1, 0], [0, 1 if spine is not None and spine[1] > 0 else -1], [0, 0]])
    spine = pose[seen].std(0) if spine is None else spine
    axis = int(np.abs(spine).argmax())
    up = np.eye(3)[axis] * (-1 if spine[axis] < 0 else 1)
    across = pose[chest].mean(0) - pose[right].mean(0) if chest and right else np.zeros(3)
    across = across - up * (across @ up)
    across = across / np.linalg.norm(across) if across.any() else np.roll(up, 1)
    return np.stack([across, up, np.cross(across, up)])
