"""A recording as a stick figure: upright, turned to the viewer, and about one unit in radius."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from casa.data.dataset import Recording
from casa.preprocess import gaps
from casa.skeleton import body_frame
from casa.skeleton.bone_tree import FACE, SPINE, Bone, bone_tree, girdle, limb_bones
from casa.skeleton.joint_names import joint_keys
from casa.skeleton.structure import body_joints, subtree

SIDE_COLOURS = {"left": "#1f86c8", "right": "#d55e00", "": "#78818c"}
_TURN = np.radians(35)  # from straight ahead, so that both a stride and a raised arm show


@dataclass(frozen=True)
class StickFigure:
    points: np.ndarray
    """[T, points, 3]: right, up, towards the viewer. A joint that is never seen is left out."""
    bones: list[Bone]
    colours: list[str]
    """Per point, by its side."""


def stick_figure(recording: Recording) -> StickFigure:
    filled = gaps.interpolate(recording.positions.astype(np.float64))
    on_body = body_joints(recording.joints, recording.parents)
    kept = [joint for joint in on_body if np.isfinite(filled[0, joint, 0])]
    if not kept:
        return StickFigure(np.zeros((len(recording), 1, 3)), [], [SIDE_COLOURS[""]])
    keys = tuple(joint_keys(recording.joints)[joint] for joint in kept)
    points = filled[:, kept] - filled[:, kept].mean(1, keepdims=True)
    points = points @ _view(points, keys).T
    points /= max(np.quantile(np.linalg.norm(points, axis=-1), 0.98), 1e-12)
    if recording.parents:
        bones = _bones(subtree(recording.parents, kept))
    else:
        names = [recording.joints[joint] for joint in kept]
        bones = _with_trunk(_bones(bone_tree([recording.positions[:, kept]], names)), keys)
        face = [joint for joint, key in enumerate(keys) if FACE.search(key)]
        if face and (shoulders := girdle(keys, "shoulder")) and "neck" not in keys:
            # The head hangs from between the shoulders, not from one of them.
            bones = [(a, b) for a, b in bones if not (a in shoulders and b in face)]
            bones.append((len(keys), min(face, key=lambda joint: " " in keys[joint])))
            points = np.concatenate([points, points[:, shoulders].mean(1, keepdims=True)], axis=1)
            keys = (*keys, "neck")
    colours = [SIDE_COLOURS.get(key.split(" ")[0], SIDE_COLOURS[""]) for key in keys]
    return StickFigure(points, bones, colours)


def _bones(parents: Sequence[int]) -> list[Bone]:
    return [(parent, joint) for joint, parent in enumerate(parents) if parent >= 0]


def _with_trunk(bones: list[Bone], keys: tuple[str, ...]) -> list[Bone]:
    """Without a pelvis the tree runs up from one hip. A box from hips to shoulders looks right."""
    sides = _trunk_sides(keys)
    if "pelvis" in keys or not sides:
        return bones
    hip = sides[0][0]
    lopsided = [(hip, joint) for joint, key in enumerate(keys) if SPINE.fullmatch(key)]
    return [bone for bone in bones if bone not in lopsided + sides] + sides


def _trunk_sides(keys: tuple[str, ...]) -> list[Bone]:
    return list(zip(girdle(keys, "hip", "asis"), girdle(keys, "shoulder"), strict=False))


def _view(points: np.ndarray, keys: tuple[str, ...]) -> np.ndarray:
    """Rows right, up and towards the viewer. Files do not say which of their axes is up."""
    chest, pelvis, right = (
        list(body_frame.landmark(name, keys)) for name in ("chest", "pelvis", "right_shoulder")
    )
    pose = np.median(points, axis=0)
    dims = pose.shape[1]
    feet = girdle(keys, "ankle", "heel", "toe", "knee") or pelvis
    height = pose[chest].mean(0) - pose[feet].mean(0) if chest and feet else None
    if dims == 2 or _depth_is_a_guess(points, keys):
        # As the camera saw it. Without a body to tell, y points down, as in an image.
        sign = 1 if height is not None and height[1] > 0 else -1
        spread = points.std((0, 1)) + 1e-12
        depth = min(1, spread[0] / spread[-1])  # a guess can make a body deeper than it is tall
        return np.diag([1, sign, sign * depth])[:, :dims]
    height = pose.std(0) if height is None else height
    axis = int(np.abs(height).argmax())
    up = np.eye(3)[axis] * (-1 if height[axis] < 0 else 1)
    across = pose[chest].mean(0) - pose[right].mean(0) if chest and right else np.zeros(3)
    across = across - up * (across @ up)
    across = across / np.linalg.norm(across) if across.any() else np.roll(up, 1)
    across = across * np.cos(_TURN) + np.cross(across, up) * np.sin(_TURN)
    return np.stack([across, up, np.cross(across, up)])


def _depth_is_a_guess(points: np.ndarray, keys: tuple[str, ...]) -> bool:
    """Whether limbs keep their lengths better without z, as when it is estimated from one video."""
    ends = [(a, b) for a, b in limb_bones(keys) if not keys[b].endswith(("heel", "toe"))]
    ends += _trunk_sides(keys)
    if not ends:
        return False
    limbs = np.diff(points[:, ends], axis=2)[:, :, 0]
    solid, flat = (body_frame.length(limbs[..., :dims]) for dims in (3, 2))
    unsteady = [np.mean(lengths.std(0) / lengths.mean(0)) for lengths in (flat, solid)]
    return bool(unsteady[0] + 1e-3 < unsteady[1])
