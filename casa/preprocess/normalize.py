"""From raw joints to the model's input: match joints by name, fill gaps, centre, scale and turn.

A torso or hands define the frame (see `body_frame`). Any other skeleton, and a recording
whose torso is never seen, is centred on its centroid and divided by its spread.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from casa.config import DataConfig
from casa.data.dataset import Dataset, Recording, as_positions, unnamed
from casa.data.readers.keypoints import MEDIAPIPE
from casa.data.splits import of_action
from casa.data.wild import wild_points
from casa.errors import InputError, SettingError
from casa.preprocess import gaps
from casa.preprocess.causal import CausalNormalizer, Past
from casa.skeleton import body_frame
from casa.skeleton.body_frame import ORIGIN, TINY, UNITS, Z_AXIS, length, mean_of, to_body_frame
from casa.skeleton.joint_names import joint_keys
from casa.skeleton.structure import body_joints, find_joints, match_joints, mirror, subtree

__all__ = ["Normalizer", "to_body_frame"]

# The unit is never less than this share of the spread. In 2D a torso can point at the camera.
_LEAST_UNIT = {2: 0.5, 3: 0.05}
_EXAMPLES = 64
_median = partial(np.median, axis=0)


@dataclass(frozen=True)
class Normalizer:
    joints: tuple[str, ...]
    keys: tuple[str, ...]
    """The joints' keys, as read in the dataset's whole skeleton."""
    dims: int
    mode: str = "frame"
    parents: tuple[int, ...] | None = None
    chest: tuple[int, ...] = ()
    pelvis: tuple[int, ...] = ()
    right_shoulder: tuple[int, ...] = ()
    source_joints: tuple[str, ...] = ()
    """The dataset's whole skeleton: a bare array may have these joints instead."""
    down: int = 0
    """In 2D, the sign of y towards the floor, if the dataset's people stand upright; else 0.

    Files differ in which way y points, so a recording the other way up is turned over.
    """

    @classmethod
    def for_dataset(cls, dataset: Dataset, settings: DataConfig) -> Normalizer:
        kept = _named("joints", settings.joints, dataset.joints) or body_joints(
            dataset.joints, dataset.parents
        )
        joints = tuple(dataset.joints[index] for index in kept)
        keys = tuple(joint_keys(dataset.joints)[index] for index in kept)
        chest, pelvis, right = (
            _named(name, getattr(settings, name), joints) or body_frame.landmark(name, keys)
            for name in ("chest", "pelvis", "right_shoulder")
        )
        examples = of_action(dataset, settings.action)
        clips = [r.positions[:, kept] for r in examples[:: -(-len(examples) // _EXAMPLES)]]
        if not settings.chest:
            chest = body_frame.upper_chest(keys, clips)
        if settings.chest or settings.pelvis or settings.right_shoulder:
            _check_landmarks(chest, pelvis, right, dataset.dims)
        parents = subtree(dataset.parents, kept) if dataset.parents else None
        normalizer = cls(
            joints,
            keys,
            dataset.dims,
            settings.normalize,
            parents,
            chest,
            pelvis,
            right,
            dataset.joints,
        )
        if dataset.dims == 3 or normalizer.kind != "torso":
            return normalizer
        return replace(normalizer, down=body_frame.usual_down(clips, chest, pelvis))

    def to_json(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Normalizer:
        fields: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()
        }
        return cls(**fields)

    @cached_property
    def mirror(self) -> tuple[int, ...] | None:
        return mirror(self.joints)

    @cached_property
    def anchors(self) -> np.ndarray | None:
        """The matrix for `to_body_frame`; None for a skeleton normalised by centre and size."""
        return self._anchors(np.ones(len(self.joints), bool))

    @property
    def kind(self) -> str:
        """What defines the frame: "torso", "hands" or "centre and size"."""
        if self.anchors is None:
            return "centre and size"
        return "torso" if self.chest and self.pelvis else "hands"

    @property
    def rotates(self) -> bool:
        """Whether recordings are turned at all, and so whether `mode` matters."""
        return self.dims == 3 and self.anchors is not None

    @property
    def mirror_axis(self) -> int:
        """The coordinate of normalised positions that a flip negates."""
        return {"torso": 1, "hands": 2}[self.kind] if self.rotates else 0

    def flip_matrix(self, swap: bool = True, reflect: bool = True) -> np.ndarray:
        """[features, features]: flat poses times this have their sides swapped and reflected."""
        sides = np.eye(len(self.joints), dtype=np.float32)
        signs = np.where(np.arange(self.dims) == self.mirror_axis, -1 if reflect else 1, 1)
        return np.kron(
            sides[list(self.mirror or ())] if swap else sides, np.diag(signs).astype("f")
        )

    def select(self, recording: Recording | np.ndarray) -> np.ndarray:
        """Raw positions [T, J, D] of this normalizer's joints, gaps included."""
        if isinstance(recording, Recording):
            name, positions, joints = recording.name, recording.positions, recording.joints
        else:
            name, positions, joints = "the array", as_positions(recording), None
        if self.dims == 2 and joints and set(joint_keys(joints)) >= set(joint_keys(MEDIAPIPE)):
            positions = positions[:, :, :2]  # MediaPipe's x and y are the picture's
        if positions.shape[2] != self.dims:
            raise InputError(f"{name} is {positions.shape[2]}D, but the model takes {self.dims}D")
        if joints is None or (joints != self.source_joints and joints == unnamed(len(joints))):
            joints = self._layout(name, positions.shape[1])
        elif self.source_joints == unnamed(len(joints)):
            joints = self.source_joints  # a model of numbered joints takes any in their order
        if joints == self.joints:
            return positions
        found = match_joints(self.joints, joints, self.keys)
        if lacking := [joint for joint, at in zip(self.joints, found, strict=True) if at is None]:
            raise InputError(f"{name} lacks joints that the model needs: {', '.join(lacking)}")
        return positions[:, np.array(found)]

    def __call__(self, recording: Recording | np.ndarray) -> np.ndarray:
        positions = self.select(recording)
        if (wild := wild_points(positions)) is not None:  # an array has passed no reader
            positions = np.where(wild[..., None], np.nan, positions)
        positions = gaps.interpolate(positions.astype(np.float64))
        seen = np.isfinite(positions[0, :, 0])
        if not seen.any():
            name = recording.name if isinstance(recording, Recording) else "the array"
            raise InputError(f"{name} shows none of the model's joints in any frame")
        return self.apply(positions, seen)

    def causal(self) -> CausalNormalizer:
        return CausalNormalizer(self)

    def _layout(self, name: str, count: int) -> tuple[str, ...]:
        for joints in (self.joints, self.source_joints):
            if len(joints) == count:
                return joints
        raise InputError(
            f"{name} has {count} unnamed joints, but the model takes these "
            f"{len(self.joints)}, in this order: {', '.join(self.joints)}"
        )

    def _anchors(self, seen: np.ndarray) -> np.ndarray | None:
        """Anchors on the seen joints alone, or None if they define no frame."""
        count = len(self.joints)
        if not (self.chest and self.pelvis):
            hands = body_frame.hand_anchors(self.keys)
            return None if hands is None or hands[:, ~seen].any() else hands
        chest, pelvis = ([j for j in joints if seen[j]] for joints in (self.chest, self.pelvis))
        if not (chest and pelvis):
            return None
        origin, rightward = mean_of(chest, count), np.zeros(count, np.float32)
        if self.right_shoulder and seen[[*self.right_shoulder, *self.chest]].all():
            rightward = mean_of(self.right_shoulder, count) - origin
        else:
            for joint, twin in enumerate(self.mirror or ()):
                if self.keys[joint].startswith("right ") and seen[joint] and seen[twin]:
                    rightward[joint] += 1
                    rightward[twin] -= 1
        if self.dims == 3 and not rightward.any():
            return None
        return body_frame.torso_anchors(origin, mean_of(pelvis, count), rightward)

    def apply(
        self, positions: np.ndarray, seen: np.ndarray, past: Past | None = None
    ) -> np.ndarray:
        """Normalise gap-free frames, by medians over them or over a stream's past."""
        anchors = self.anchors if seen.all() else self._anchors(seen)
        centroid = positions[:, seen].mean(1, keepdims=True)
        spread = np.sqrt(np.square(positions[:, seen] - centroid).sum(-1).mean(-1))
        positions = gaps.place_unseen(positions, seen, self.mirror)

        def typical(name: str, values: np.ndarray, middle: Any = _median) -> np.ndarray:
            return middle(values if past is None else past.add(name, values))

        if anchors is None:
            result = (positions - centroid) / max(typical("spread", spread), TINY)
        elif self.dims == 3 and self.mode == "frame":
            result = to_body_frame(positions, anchors)
        else:
            vectors = anchors @ positions
            unit = typical("unit", length(vectors[:, UNITS]).mean(-1))
            least = _LEAST_UNIT[self.dims] * typical("spread", spread)
            result = (positions - vectors[:, ORIGIN, None]) / max(unit, least)
            if self.dims == 3:
                directions = vectors[:, :3] / length(vectors[:, :3])[..., None]
                usual = typical("axes", directions, body_frame.median_direction)
                result = result @ body_frame.axes_of(usual[None])[0].T
            elif body_frame.down_of(typical("spine", vectors[:, Z_AXIS])) * self.down < 0:
                result = result * (1, -1)
        return result.astype(np.float32)


def _named(setting: str, names: tuple[str, ...], joints: tuple[str, ...]) -> tuple[int, ...]:
    try:
        return tuple(find_joints(names, joints))
    except InputError as error:
        raise SettingError(f"data.{setting}", f"data.{setting}: {error}") from None


def _check_landmarks(
    chest: tuple[int, ...], pelvis: tuple[int, ...], right: tuple[int, ...], dims: int
) -> None:
    needed = {"chest": chest, "pelvis": pelvis} | ({"right_shoulder": right} if dims == 3 else {})
    for index, (name, joints) in enumerate(needed.items()):
        if not joints:
            raise SettingError(f"data.{name}", f"set data.{name} too: no joint name suggests it")
        if set(joints) in map(set, list(needed.values())[:index]):
            raise SettingError(f"data.{name}", f"data.{name} repeats another point of the frame")


def flat(poses: np.ndarray) -> np.ndarray:
    """[T, joints, dims] as [T, features], joint by joint."""
    return poses.reshape(len(poses), -1)
