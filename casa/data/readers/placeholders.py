"""Numbers that programs write where they have none: a point at 0, 0, 0, or a depth of always 0."""

from dataclasses import replace

import numpy as np

from casa.data.dataset import Recording
from casa.data.wild import as_gaps, from_centre, middle
from casa.skeleton.joint_names import joint_keys

_NINES = np.array([999, 9999, 99999, 999999, 9999999, 999.9, 9999.9, 9999.99, 9999.999])
_PLACEHOLDERS = np.r_[0, -1, _NINES, -_NINES].astype(np.float32)
_ROOTS = ("pelvis", "chest", "neck", "root", "wrist")
_STEPS = 3  # times a joint's longest step, within which it passes through a place


def is_placeholder(points: np.ndarray) -> np.ndarray:
    """Whether all of a point's coordinates are 0, or -1, or nines."""
    same = points[..., 0] == points[..., 1]
    if same.any():
        with np.errstate(over="ignore"):
            value = points[..., 0].astype(np.float32)
        same &= (points[..., 0] == points[..., -1]) & np.isin(value, _PLACEHOLDERS)
    return same


def without_placeholders(recording: Recording) -> Recording:
    """They become gaps, but for a root that the file holds at 0, or a joint that passes there."""
    positions = recording.positions
    suspect = is_placeholder(positions)
    if not suspect.any():
        return recording
    others = np.where(suspect[..., None], np.nan, positions)
    shown = np.isfinite(others[..., 0])
    nobody = suspect & ((suspect.sum(1) > 1) & ~shown.any(1))[:, None]
    for joint in np.flatnonzero(suspect.any(0)).tolist():
        if shown[:, joint].any():
            suspect[:, joint] &= ~_passes(positions[:, joint], suspect[:, joint])
        elif not np.nansum(np.abs(positions[:, joint])) and _is_root(recording, joint, others):
            suspect[:, joint] &= ~shown.any(1)
    suspect |= nobody
    if not suspect.any():
        return recording
    place = ", ".join(f"{value:g}" for value in positions[suspect][0])
    return as_gaps(recording, suspect, f"{suspect.sum():,} point(s) at ({place}) are gaps")


def without_flat_axis(recording: Recording) -> Recording:
    """2D estimators fill the third column of a 3D format with zeros."""
    positions = recording.positions
    if positions.shape[2] == 2 or (np.abs(positions[..., 2]) > 0).any():
        return recording
    notes = (*recording.notes, "its z is always 0, so it is read as 2D")
    return replace(recording, positions=positions[..., :2], notes=notes)


def _passes(track: np.ndarray, suspect: np.ndarray) -> np.ndarray:
    """For each frame, whether its stretch is joined to the rest of the track by ordinary steps."""
    steps = np.linalg.norm(np.diff(track.astype(float), axis=0), axis=1)
    ordinary = steps[~suspect[1:] & ~suspect[:-1] & np.isfinite(steps)]
    if not len(ordinary):
        return np.zeros(len(track), bool)
    border = suspect[1:] != suspect[:-1]
    stretch = np.r_[0, border.cumsum()]
    crossings = np.r_[np.nan, steps[border], np.nan]
    # The longest steps may be faults of the estimator.
    longest = np.quantile(ordinary, 0.9)
    return (np.fmax(crossings[1:], crossings[:-1]) <= _STEPS * longest)[stretch]


def _is_root(recording: Recording, joint: int, others: np.ndarray) -> bool:
    """Whether the origin lies in the body, or stays next to it and this joint may be its root."""
    others = others[np.isfinite(others[..., 0]).any(1)]
    if not len(others):
        return False
    low, high = np.fmin.reduce(others, 1), np.fmax.reduce(others, 1)
    nearest = np.fmin.reduce(from_centre(others, 0 * low), 1)
    if middle(nearest, 0, 0.9) > np.median(np.linalg.norm(high - low.astype(float), axis=1)) / 2:
        return False
    part = joint_keys(recording.joints)[joint].split()[-1]
    inside = ((low < 0) & (high > 0)).all(1).mean() > 0.9
    return bool(part in _ROOTS or joint == 0 or (inside and part.startswith("joint")))
