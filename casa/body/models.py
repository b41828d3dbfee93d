"""Read the official SMPL, SMPL-H, SMPL-X and MANO files, and keep only what the joints need."""

from __future__ import annotations

import dataclasses
import functools
import zipfile
from pathlib import Path

import numpy as np

from casa.body import files, layouts
from casa.body.kinematics import Body, Rig
from casa.errors import InputError
from casa.util.pickles import read_pickle

_ARRAYS = ("v_template", "shapedirs", "posedirs", "J_regressor", "weights", "kintree_table")
_VERTICES_BY_JOINT_COUNT = {
    24: layouts.SMPL_VERTICES,
    52: layouts.SMPL_VERTICES,
    55: layouts.SMPLX_VERTICES,
}
_MANO_JOINTS = 16
_FULL_SHAPE_SPACE = 300
_SMALL_SHAPE_SPACE = 10


def load_smpl(path: Path, pose_size: int = layouts.SMPL_POSE) -> Body:
    """SMPL, SMPL-H or SMPL-X as 25 joints.

    All three take SMPL's 72 values; SMPL-H and SMPL-X then ignore its two hand joints, and keep
    their fingers flat. Each also takes a pose of all its own joints (156 and 165 values).
    """
    return Body(pose_size, _body_rig(files.file_version(path), pose_size))


def load_hands(left: Path, right: Path) -> Body:
    """Both MANO hands as 42 joints, with a flat hand as the zero pose."""
    return Body(layouts.MANO_POSE, *_hand_rigs(files.file_version(left), files.file_version(right)))


@functools.lru_cache(maxsize=16)
def _body_rig(version: tuple[Path, int, int], pose_size: int) -> Rig:
    path = version[0]
    model = _read_model(path)
    count = model["weights"].shape[1]
    if count not in _VERTICES_BY_JOINT_COUNT or pose_size not in (layouts.SMPL_POSE, 3 * count):
        raise InputError(
            f"{path}: a model of {count} joints cannot take poses of {pose_size} values"
        )
    posed = count if pose_size == 3 * count else layouts.SMPL_BODY_JOINTS
    vertices = _VERTICES_BY_JOINT_COUNT[count]
    if vertices is layouts.SMPLX_VERTICES:  # its shape space is followed by facial expressions
        full = model["shapedirs"].shape[-1] >= _FULL_SHAPE_SPACE
        model["shapedirs"] = model["shapedirs"][
            ..., : _FULL_SHAPE_SPACE if full else _SMALL_SHAPE_SPACE
        ]
    return _reduce(path, model, layouts.BODY_SOURCES, vertices, posed)


@functools.lru_cache(maxsize=4)
def _hand_rigs(
    left_version: tuple[Path, int, int], right_version: tuple[Path, int, int]
) -> list[Rig]:
    paths = left_version[0], right_version[0]
    left, right = models = [_read_model(path) for path in paths]
    for path, model in zip(paths, models, strict=True):
        if model["weights"].shape[1] != _MANO_JOINTS:
            raise InputError(
                f"{path} is not a MANO hand: it has {model['weights'].shape[1]} joints"
            )
        model["shapedirs"] = model["shapedirs"][..., : layouts.MANO_SHAPE].copy()
    # The official left hand has the right hand's shape space, not mirrored (smplx issue 48).
    if np.abs(left["shapedirs"][:, 0] - right["shapedirs"][:, 0]).sum() < 1:
        left["shapedirs"][:, 0] *= -1
    tips = layouts.LEFT_FINGERTIPS, layouts.RIGHT_FINGERTIPS
    size = layouts.MANO_POSE // 2
    return [
        dataclasses.replace(
            _reduce(paths[side], models[side], layouts.HAND_SOURCES, tips[side], _MANO_JOINTS),
            translation=slice(side * size, side * size + 3),
            angles=slice(side * size + 3, (side + 1) * size),
            first_shape=side * layouts.MANO_SHAPE,
        )
        for side in range(2)
    ]


def _read_model(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file:
            content = np.load(file) if path.suffix == ".npz" else read_pickle(file)
            return {name: np.asarray(content[name], float) for name in _ARRAYS}
    except InputError:
        raise
    except (OSError, EOFError, LookupError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a complete body model file: {error}") from error


def _reduce(
    path: Path,
    model: dict[str, np.ndarray],
    sources: tuple[int | None, ...],
    vertices: tuple[int, ...],
    posed: int,
) -> Rig:
    """Keep the first `posed` joints, and as points the `sources`, with `vertices` for each None."""
    mesh = np.concatenate([model["v_template"][..., None], model["shapedirs"]], -1)
    if len(mesh) <= max(vertices):
        raise InputError(
            f"{path}: its mesh has {len(mesh)} vertices, fewer than the official model"
        )
    kept = list(vertices)
    joints = np.tensordot(model["J_regressor"][:posed], mesh, 1)
    mesh = np.concatenate([joints, mesh[kept]])
    parents = np.array([-1, *model["kintree_table"][0, 1:]], int)
    weights = model["weights"][kept]
    # A joint that never turns moves as its parent does.
    for joint in reversed(range(posed, len(parents))):
        weights[:, parents[joint]] += weights[:, joint]
    correctives = model["posedirs"][kept, :, : 9 * (posed - 1)]
    correctives = np.pad(correctives, [(posed, 0), (0, 0), (0, 0)])
    vertex_rows = iter(range(posed, len(mesh)))
    return Rig(
        parents=parents[:posed],
        v_template=mesh[..., 0],
        shapedirs=mesh[..., 1:],
        posedirs=correctives.reshape(3 * len(mesh), -1).T,
        lbs_weights=np.concatenate([np.eye(posed), weights[:, :posed]]),
        points=np.array([next(vertex_rows) if source is None else source for source in sources]),
        angles=slice(3 * posed),
    )
