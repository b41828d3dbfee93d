"""What was understood of a dataset, for `casa data info`."""

from dataclasses import replace
from typing import Any

import numpy as np

from casa.config import DataConfig
from casa.data.dataset import Dataset, Recording, unnamed
from casa.data.merge import listed
from casa.data.readers.keypoints import layouts_of
from casa.data.splits import of_action, split
from casa.data.twins import stand_ins
from casa.preprocess.normalize import Normalizer


def summarize(dataset: Dataset, settings: DataConfig) -> dict[str, Any]:
    recordings, normalizer = dataset.recordings, Normalizer.for_dataset(dataset, settings)
    gaps = np.array([np.isnan(r.positions[:, :, 0]).sum(0) for r in recordings])
    frames = sum(map(len, recordings))
    parts = _parts(dataset, settings)
    landmarks = ("chest", "pelvis", "right_shoulder") if normalizer.kind == "torso" else ()
    return {
        "name": dataset.name,
        "recordings": len(recordings),
        "frames": frames,
        "joints": list(dataset.joints),
        "dims": dataset.dims,
        "fps": dataset.fps,
        "missing": float(gaps.sum() / (frames * len(dataset.joints))),
        "missing_by_joint": dict(zip(dataset.joints, (gaps.sum(0) / frames).tolist(), strict=True)),
        "subjects": len({r.subject for r in recordings} - {None}),
        "actions": list(dataset.actions),
        "events": list(dataset.event_names),
        "marks": list(dataset.mark_names),
        "phases": list(dataset.phase_names),
        "labelled": sum(r.labelled for r in recordings),
        "split": {
            part: list(parts.values()).count(part) for part in ("train", "validation", "test")
        },
        "unused_joints": [joint for joint in dataset.joints if joint not in normalizer.joints],
        "normalisation": normalizer.kind,
        "landmarks": {
            name: [normalizer.joints[joint] for joint in getattr(normalizer, name)]
            for name in landmarks
        },
        "flip": normalizer.mirror is not None,
        "body": dataset.body,
        "notes": _no_torso(normalizer) + dataset.all_notes + _twins(dataset),
        "details": [
            {
                "recording": r.name,
                "frames": len(r),
                "fps": r.fps,
                "missing": float(missing.mean() / len(r)),
                "subject": r.subject,
                "action": r.action,
                "split": parts.get(r),
                "events": None if r.events is None else r.events.tolist(),
                "marks": None if r.marks is None else r.marks.tolist(),
            }
            for r, missing in zip(recordings, gaps, strict=True)
        ],
    }


def _parts(dataset: Dataset, settings: DataConfig) -> dict[Recording, str]:
    """Each recording's split, action by action as a sweep makes them."""
    several = len(dataset.actions) > 1 and not settings.action
    parts: dict[Recording, str] = {}
    for action in dataset.actions if several else (settings.action,):
        splits = split(dataset, replace(settings, action=action))
        order = ("validation", "train", "test")  # validation may be the training set itself
        by_name = {r.name: part for part in order for r in getattr(splits, part)}
        for recording, stand_in in stand_ins(of_action(dataset, action)).items():
            parts[recording] = by_name[stand_in.name]
    return parts


def _no_torso(normalizer: Normalizer) -> list[str]:
    if normalizer.kind != "centre and size":
        return []
    note = (
        "no torso was found by the joints' names, so poses are only centred and scaled. To give "
        "one, add --set data.chest=JOINT --set data.pelvis=JOINT"
    ) + " --set data.right_shoulder=JOINT" * (normalizer.dims == 3)
    joints = normalizer.source_joints
    if joints == unnamed(len(joints)):
        names = " or ".join([*layouts_of(len(joints)), "A,B,..."])
        note += f". Or name the joints: casa data convert PATH OUT.npz --joint-names {names}"
    return [note]


def _twins(dataset: Dataset) -> list[str]:
    chosen = stand_ins(dataset.recordings)
    twins = [f"{r.name} = {one.name}" for r, one in chosen.items() if r.name != one.name]
    return [f"copies share a split, and count once: {listed(twins)}"] if twins else []
