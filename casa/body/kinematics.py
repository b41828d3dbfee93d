"""Linear blend skinning of a few points, which is all that a skeleton needs from a body model.

A model's joint is treated as a vertex that follows that joint alone, so joints, facial landmarks,
toes and fingertips come out of one computation.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from casa.body import rotations

_FRAMES_AT_ONCE = 4096


@dataclass(frozen=True)
class Rig:
    """A body model cut down to K posed joints and the M points that are wanted."""

    parents: np.ndarray
    """[K], -1 for a root; a parent comes before its children."""
    joints: np.ndarray
    """[K, 3, 1 + S]: the rest position, then its change with each shape parameter."""
    points: np.ndarray
    """[M, 3, 1 + S], likewise."""
    correctives: np.ndarray
    """[M, 3, K, 9]: a point's displacement for each entry of (a joint's rotation - identity)."""
    weights: np.ndarray
    """[M, K]"""
    angles: np.ndarray
    """[K, 3]: the entries of the pose vector that hold each joint's rotation vector."""
    translations: np.ndarray
    """[M, 3, P]: what each entry of the pose vector adds to a point."""


class Body(nn.Module):
    """Pose and shape parameters to joints. Static shapes, and no transfer to or from the host.

    The arrays are buffers that no state dict holds: they are licensed, and must stay out of
    checkpoints.
    """

    angle_mask: Tensor
    """bool [P]: the entries that noise may turn. A root's orientation and translation are not."""
    angles: Tensor
    parents: Tensor
    joints: Tensor
    points: Tensor
    correctives: Tensor
    weights: Tensor
    translations: Tensor

    def __init__(self, rig: Rig) -> None:
        super().__init__()
        depth = np.zeros(len(rig.parents), int)
        for joint, parent in enumerate(rig.parents):
            depth[joint] = depth[parent] + 1 if parent >= 0 else 0
        # In order of depth, each level of the tree is one slice.
        order = np.argsort(depth, kind="stable")
        self.levels = list(itertools.pairwise(np.cumsum(np.bincount(depth)).tolist()))
        angle_mask = np.zeros(rig.translations.shape[-1], bool)
        angle_mask[rig.angles[rig.parents >= 0]] = True
        points = rig.points.copy()
        points[..., 0] -= rig.correctives.sum(2) @ np.eye(3).ravel()
        buffers = {
            "angle_mask": angle_mask,
            "angles": rig.angles[order].ravel(),
            "parents": np.argsort(order)[rig.parents[order]],
            "joints": rig.joints[order],
            "points": points,
            "correctives": rig.correctives[:, :, order].reshape(len(points), 3, -1),
            "weights": rig.weights[:, order],
            "translations": rig.translations,
        }
        for name, array in buffers.items():
            dtype = torch.float32 if array.dtype.kind == "f" else None
            self.register_buffer(name, torch.tensor(array, dtype=dtype), persistent=False)

    def forward(self, pose: Tensor, shape: Tensor) -> Tensor:
        """pose [N, P] and shape [N, S] to joints [N, J, 3], in metres.

        Shape parameters beyond those that the model has are ignored, and missing ones are zero.
        """
        with torch.no_grad():
            pose, shape = pose.float().T.contiguous(), shape.float().T
            turns = rotations.to_matrices(pose.index_select(0, self.angles).unflatten(0, (-1, 3)))
            motions = self._chain(turns, _shaped(self.joints, shape))
            blended = (self.weights @ motions.flatten(1)).unflatten(1, (3, 4, -1))
            points = _shaped(self.points, shape) + self.correctives @ turns.flatten(0, 2)
            moved = rotations.multiply(blended[:, :, :3], points[:, :, None])[:, :, 0]
            moved += blended[:, :, 3] + self.translations @ pose
            return moved.permute(2, 0, 1).contiguous()

    def positions(self, pose: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """A whole recording: pose [T, P] and shape [S] or [T, S] to float32 [T, J, 3]."""
        poses = torch.tensor(pose, dtype=torch.float32)
        shapes = torch.tensor(shape, dtype=torch.float32).expand(len(pose), -1)
        parts = map(self, poses.split(_FRAMES_AT_ONCE), shapes.split(_FRAMES_AT_ONCE))
        return torch.cat(list(parts)).numpy()

    def _chain(self, turns: Tensor, joints: Tensor) -> Tensor:
        """The rigid motion [K, 3, 4, N] that takes each joint's part from rest to its pose."""
        pivots = joints[:, :, None]
        motions = torch.cat([turns, pivots - rotations.multiply(turns, pivots)], 2)
        for start, stop in self.levels:
            above = motions.index_select(0, self.parents[start:stop])
            motions[start:stop] = rotations.multiply(above[:, :, :3], motions[start:stop])
            motions[start:stop, :, 3] += above[:, :, 3]
        return motions


def _shaped(basis: Tensor, shape: Tensor) -> Tensor:
    count = min(basis.shape[-1] - 1, len(shape))
    return basis[..., :1] + basis[..., 1 : 1 + count] @ shape[:count]
