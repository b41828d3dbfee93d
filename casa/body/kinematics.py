"""Pose a body model through smplx, on a mesh that is cut down to the points of a skeleton."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from casa.errors import InputError

_FRAMES_AT_ONCE = 1024


@dataclass(frozen=True)
class Rig:
    """A model cut down to K joints and V vertices, with smplx's names for its arrays.

    The first K vertices stand for the joints: each lies on its joint, and follows only that one.
    """

    parents: np.ndarray
    """[K], -1 for the root; a parent comes before its children."""
    v_template: np.ndarray
    """[V, 3]"""
    shapedirs: np.ndarray
    """[V, 3, S]"""
    posedirs: np.ndarray
    """[9 (K - 1), 3 V]"""
    lbs_weights: np.ndarray
    """[V, K]"""
    points: np.ndarray
    """The vertices that make the skeleton, in its order."""
    angles: slice
    """The entries of the pose vector that hold the K rotation vectors."""
    translation: slice | None = None
    """Those that hold the translation."""
    first_shape: int = 0
    """Where its S values begin among the shape parameters."""


class Body(nn.Module):
    """Pose and shape parameters to the joints of one body, or of two hands.

    The arrays are buffers that no state dict holds: they are licensed, and must stay out of
    checkpoints.
    """

    angle_mask: Tensor
    """bool [P]: the entries that noise may turn. A root's orientation and translation are not."""

    def __init__(self, pose_size: int, *rigs: Rig) -> None:
        super().__init__()
        self.parts = nn.ModuleList(map(_Part, rigs))
        self.register_buffer("angle_mask", torch.zeros(pose_size, dtype=torch.bool), False)
        for rig in rigs:
            self.angle_mask[rig.angles][3:] = True

    @torch.no_grad()
    def forward(self, pose: Tensor, shape: Tensor) -> Tensor:
        """pose [N, P] and shape [N, S] to joints [N, J, 3], in metres.

        Shape parameters beyond those that the model has are ignored, and missing ones are zero.
        """
        return torch.cat([part(pose.float(), shape.float()) for part in self.parts], 1)

    def positions(self, pose: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """A whole recording: pose [T, P] and shape [S] or [T, S] to float32 [T, J, 3]."""
        poses = torch.tensor(pose, dtype=torch.float32)
        shapes = torch.tensor(shape, dtype=torch.float32).expand(len(pose), -1)
        parts = map(self, poses.split(_FRAMES_AT_ONCE), shapes.split(_FRAMES_AT_ONCE))
        return torch.cat(list(parts)).numpy()


class _Part(nn.Module):
    shapedirs: Tensor
    points: Tensor

    def __init__(self, rig: Rig) -> None:
        super().__init__()
        self.rig, self.lbs = rig, _smplx_lbs()
        for name in ("v_template", "shapedirs", "posedirs", "lbs_weights"):
            self.register_buffer(name, torch.tensor(getattr(rig, name), dtype=torch.float32), False)
        self.register_buffer("regressor", torch.eye(*rig.lbs_weights.T.shape), False)
        self.register_buffer("points", torch.tensor(rig.points), False)

    def forward(self, pose: Tensor, shape: Tensor) -> Tensor:
        rig = self.rig
        betas = shape[:, rig.first_shape :][:, : self.shapedirs.shape[2]]
        vertices, _ = self.lbs(
            betas,
            pose[:, rig.angles].contiguous(),
            self.v_template,
            self.shapedirs[..., : betas.shape[1]],
            self.posedirs,
            self.regressor,
            rig.parents,  # stays on the host, because smplx walks the tree in Python
            self.lbs_weights,
        )
        points = vertices.index_select(1, self.points)
        return points + pose[:, None, rig.translation] if rig.translation else points


def _smplx_lbs() -> Callable[..., tuple[Tensor, Tensor]]:
    try:
        from smplx.lbs import lbs
    except ImportError as error:
        raise InputError(
            "pose parameters need the package smplx, which casa leaves out because its licence "
            "allows only non-commercial use. Install it with: pip install smplx"
        ) from error
    return lbs
