"""Turn the joints: a body model's pose parameters, or else the bones of any skeleton."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from casa.augment.stage import Rows, Setup, Stage
from casa.config.registry import augmentation
from casa.util.lazy import Tensor, torch

SLOT = 2


@augmentation(packed=True, order=20, slot=SLOT)
def angle(setup: Setup) -> Stage:
    settings = setup.config.augment

    def angles(rows: Rows, count: int) -> Tensor:
        size = rows.noise.coin(SLOT, settings.probability) * math.radians(settings.angle_sigma)
        return rows.noise.smooth(SLOT, count).mul_(size)

    if "models" in setup.licensed:
        posed = setup.posed_body()
        mask = posed.body.angle_mask
        return lambda rows: rows.repose(posed, lambda pose: pose + angles(rows, len(mask)) * mask)
    bones = Bones(setup.corpus.parents, setup.normalizer.dims, setup.origin, setup.device)

    def stage(rows: Rows) -> None:
        rows.poses = bones.turn(rows.poses, angles(rows, bones.angles))

    return stage


class Bones:
    """A bone turns by the sum of its own and its ancestors' rotation vectors.

    In 2D that is the exact composition of the turns; in 3D it is so to first order.
    """

    def __init__(
        self, parents: Sequence[int], dims: int, origin: np.ndarray, device: torch.device
    ) -> None:
        joints = len(parents)
        self.dims, self.angles = dims, joints * (3 if dims == 3 else 1)
        has_parent = np.array(parents) >= 0
        to_bones = np.eye(joints) - np.eye(joints)[list(parents)] * has_parent[:, None]
        ancestry = np.linalg.inv(to_bones)
        to_joints = (np.eye(joints) - origin) @ ancestry  # also puts the origin back at zero

        def tensor(matrix: np.ndarray) -> Tensor:
            return torch.tensor(matrix, dtype=torch.float32, device=device)

        # Between poses [N, joints × dims] and planes [dims × joints, N], whose rows are long.
        self._to_bones = tensor(np.einsum("bj,de->dbje", to_bones, np.eye(dims))).reshape(
            joints * dims, -1
        )
        self._to_joints = tensor(np.einsum("jb,de->dbje", to_joints, np.eye(dims))).reshape(
            joints * dims, -1
        )
        self._inherit = tensor(ancestry * has_parent)

    def turn(self, poses: Tensor, angles: Tensor) -> Tensor:
        """Poses [N, joints × dims] with the bones turned by radians [N, self.angles]."""
        joints = len(self._inherit)
        bones = (self._to_bones @ poses.T).view(self.dims, joints, -1)
        turns = self._inherit @ angles.T.unflatten(0, (-1, joints))
        if self.dims == 2:
            turned = torch.addcmul(
                bones * turns.cos(), torch.stack([-bones[1], bones[0]]), turns.sin()
            )
        else:
            angle = turns.square().sum(0).add_(1e-12).sqrt_()
            axis, cos = turns / angle, angle.cos()
            across = axis.roll(-1, 0) * bones.roll(1, 0) - axis.roll(1, 0) * bones.roll(-1, 0)
            along = (axis * bones).sum(0) * (1 - cos)
            turned = (bones * cos).addcmul_(across, angle.sin()).addcmul_(axis, along)
        return turned.flatten(0, 1).T @ self._to_joints
