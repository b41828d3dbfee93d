"""AMASS-style `.npz` files: SMPL, SMPL-H or SMPL-X parameters, read as the paper's 25 joints."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from casa.body import files, layouts
from casa.data.dataset import Recording
from casa.data.npz import array_names
from casa.errors import InputError
from casa.util import limits

_FAMILY_BY_POSE_SIZE = {72: "smpl", 156: "smplh", 165: "smplx"}
_SHARED_POSE = 3 * layouts.SMPL_BODY_JOINTS
_SHAPE = 16
_RATE_NAMES = ("mocap_framerate", "mocap_frame_rate", "fps")
_NAMES = {"poses", "root_orient", "pose_body", "betas", "trans", "gender", *_RATE_NAMES}
_DAMAGE = (OSError, EOFError, ValueError, TypeError, zipfile.BadZipFile, zlib.error)


def is_amass(path: Path) -> bool:
    names = array_names(path)
    return "positions" not in names and bool(names & {"poses", "pose_body"})


def is_shape_only(path: Path) -> bool:
    """Whether this is a subject's build with no motion, which AMASS puts beside the recordings."""
    names = array_names(path)
    return "betas" in names and not names & {"positions", "poses", "pose_body"}


def read_amass(path: Path, body_models: str | None = None) -> Recording:
    """The joints come from the whole pose, through the model of the file's family and gender."""
    from casa.body.models import load_smpl

    try:
        with np.load(path) as archive:
            arrays = {name: archive[name] for name in _NAMES & array_names(path)}
        pose = _pose(arrays)
        shape = np.atleast_2d(arrays.get("betas", np.zeros(_SHAPE))).astype(np.float32)
        shape = np.broadcast_to(shape, (len(pose), shape.shape[1]))
        translation = np.broadcast_to(arrays.get("trans", 0), (len(pose), 3)).astype(np.float32)
        fps = next((float(arrays[name].item()) for name in _RATE_NAMES if name in arrays), None)
        gender = str(arrays.get("gender", np.array("neutral")).astype(str).item()).lower()
    except _DAMAGE as error:
        raise InputError(f"{path} cannot be read as AMASS parameters: {error}") from error

    limits.check_recording(len(pose), len(layouts.BODY_JOINTS))
    family = _FAMILY_BY_POSE_SIZE[pose.shape[1]]
    gender = gender if gender in files.GENDERS else "neutral"
    model = files.find_model(body_models, [(family, gender), (family, "neutral")])
    substitute = not files.is_model(model, family, gender)
    positions = load_smpl(model, pose.shape[1]).positions(pose, shape)
    kept = shape.mean(0)[:_SHAPE]
    return Recording(
        name=path.stem,
        positions=positions + translation[:, None],
        joints=layouts.BODY_JOINTS,
        parents=layouts.BODY_PARENTS,
        fps=fps,
        pose=pose if family == "smpl" else _as_smpl(pose),
        shape=np.pad(kept, (0, _SHAPE - len(kept))),
        notes=(f"there is no {gender} model, so {model.name} was used",) if substitute else (),
    )


def _pose(arrays: dict[str, np.ndarray]) -> np.ndarray:
    if "poses" in arrays:
        pose = arrays["poses"].reshape(len(arrays["poses"]), -1)
    else:  # in parts, as SMPL-X tools write them
        body = arrays["pose_body"].reshape(len(arrays["pose_body"]), _SHARED_POSE - 3)
        root = np.broadcast_to(arrays.get("root_orient", 0), (len(body), 3))
        pose = np.pad(np.hstack([root, body]), ((0, 0), (0, 165 - _SHARED_POSE)))
    if pose.shape[1] not in _FAMILY_BY_POSE_SIZE:
        raise ValueError(
            f"a pose has {pose.shape[1]} values, not 72 (SMPL), 156 (SMPL-H) or 165 (SMPL-X)"
        )
    return pose.astype(np.float32)


def _as_smpl(pose: np.ndarray) -> np.ndarray:
    """Without fingers, jaw and eyes, so that recordings of every family share one pose vector."""
    return np.pad(pose[:, :_SHARED_POSE], ((0, 0), (0, layouts.SMPL_POSE - _SHARED_POSE)))
