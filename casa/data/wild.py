"""Points that no body could reach, such as a 9999 in one cell.

A point is wild if it lies far from the body and got there by a jump. Speed alone makes no point
wild, and neither does distance alone: a ball flies off, and a box stays behind.
"""

from dataclasses import replace

import numpy as np

from casa.data.dataset import Recording

_REACH = 4  # in sizes: the distance from the body's centre to its outer joints
_JUMP = 1.5  # a jump changes a point's distance by this factor, and by this many sizes
_OUTER_JOINTS = 4
_ABSURD = 1e9
_WINDOW = 5  # frames; a recording no longer than this shows too little of its body


def without_wild(recording: Recording) -> Recording:
    wild = wild_points(recording.positions)
    if wild is None:
        return recording
    frame, joint = np.argwhere(wild)[0]
    place = ", ".join(f"{value:g}" for value in recording.positions[frame, joint])
    note = (
        f"{wild.sum():,} point(s) that no body could reach are gaps, such as "
        f"{recording.joints[joint]} at ({place}) in frame {frame}"
    )
    return as_gaps(recording, wild, note)


def as_gaps(recording: Recording, points: np.ndarray, note: str) -> Recording:
    positions = np.where(points[..., None], np.nan, recording.positions)
    return replace(recording, positions=positions, notes=(*recording.notes, note))


def wild_points(positions: np.ndarray) -> np.ndarray | None:
    """bool [frames, joints], or None if no point is wild."""
    if _is_calm(positions):
        return None
    wild = (np.abs(positions) > _ABSURD).any(-1)
    positions = np.where(wild[..., None], np.nan, positions)
    distances = from_centre(positions, _centres(positions))
    if len(positions) > _WINDOW and (size := _size(distances)) > 0:
        # A close-up is larger as a whole, but a frame of nothing but nonsense is no close-up.
        own = middle(from_centre(positions, middle(positions, 1)), 1)
        sizes = np.where((size < own) & (own < 10 * size), own, size)
        distances = distances / sizes[:, None]
        for joint in np.flatnonzero((distances > _REACH).any(0)):
            seen = np.flatnonzero(np.isfinite(distances[:, joint]))
            wild[seen, joint] = _out_of_reach(distances[seen, joint], len(positions))
    return wild if wild.any() else None


def middle(values: np.ndarray, axis: int, share: float = 0.5) -> np.ndarray:
    """The median, or another quantile, of the values that are not NaN. np.nanmedian is slow."""
    last = (~np.isnan(values)).sum(axis, keepdims=True).clip(min=1) - 1
    at = np.ceil(last * share).astype(int)
    return np.take_along_axis(np.sort(values, axis), at, axis).squeeze(axis)


def from_centre(positions: np.ndarray, centres: np.ndarray) -> np.ndarray:
    offsets = positions - centres[:, None].astype(float)
    return np.sqrt(np.einsum("tjd,tjd->tj", offsets, offsets))


def _is_calm(positions: np.ndarray) -> bool:
    """Whether the box around each two frames is under twice that of a small frame."""
    joints = np.ascontiguousarray(positions.transpose(1, 2, 0))
    low, high = np.fmin.reduce(joints), np.fmax.reduce(joints)
    if len(positions) < 2 or np.fmax.reduce(np.fmax(high, -low), None) > _ABSURD:
        return False
    own = np.square(high - low).sum(0)
    own = np.sort(own[own > 0])
    both = np.fmax(high[:, 1:], high[:, :-1]) - np.fmin(low[:, 1:], low[:, :-1])
    return not len(own) or np.fmax.reduce(np.square(both).sum(0)) < 4 * own[len(own) // 20]


def _centres(positions: np.ndarray) -> np.ndarray:
    """The median over a frame's joints and then over five frames, since all may be wild at once."""
    own = middle(positions, 1)
    padded = np.pad(own, ((_WINDOW // 2,) * 2, (0, 0)), constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW, 0)
    return np.where(np.isfinite(windows).sum(-1) > 2, middle(windows, -1), own)


def _size(distances: np.ndarray) -> float:
    usual = middle(distances, 0)
    usual = np.sort(usual[np.isfinite(usual)])
    if len(usual) < 2:
        return 0
    outer = max(len(usual) - _OUTER_JOINTS, (len(usual) - 1) * 3 // 4, 1)
    return float(usual[outer])


def _out_of_reach(distances: np.ndarray, frames: int) -> np.ndarray:
    """Cuts one joint's track at its jumps, and picks the stretches that never come near."""
    near, far = np.minimum(distances[1:], distances[:-1]), np.maximum(distances[1:], distances[:-1])
    starts = np.flatnonzero(np.r_[True, (far > _JUMP * near) & (far > near + _JUMP)])
    nearest = np.minimum.reduceat(distances, starts)
    lengths = np.diff(starts, append=len(distances))
    # A thing that is always far off has a reach of its own, unless it only flashes up.
    home = np.maximum.reduceat(distances, starts)[nearest.argmin()] * (len(distances) > frames / 10)
    return np.repeat(nearest > max(_REACH, 2 * home), lengths)
