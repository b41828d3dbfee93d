"""A synthetic dataset: a jointed body picks up a ball and throws it.

Subjects differ in build, posture, style, tempo and idle time. Events are exact: each is the
frame on which the body passes through a key pose.
"""

from dataclasses import dataclass

import numpy as np

from casa.data.dataset import Dataset, Recording

# joint: (parent, offset from it in metres); x points forward, y to the left, z up
_BODY = {
    "pelvis": ("", (0, 0, 0)),
    "chest": ("pelvis", (0, 0, 0.5)),
    "head": ("chest", (0.03, 0, 0.22)),
} | {
    f"{side}_{joint}": (parent.format(side), (x, sign * y, z))
    for side, sign in (("left", 1), ("right", -1))
    for joint, parent, (x, y, z) in (
        ("shoulder", "chest", (0, 0.19, 0)),
        ("elbow", "{}_shoulder", (0, 0, -0.29)),
        ("wrist", "{}_elbow", (0, 0, -0.26)),
        ("hip", "pelvis", (0, 0.1, -0.04)),
        ("knee", "{}_hip", (0, 0, -0.43)),
        ("ankle", "{}_knee", (0, 0, -0.42)),
    )
}
JOINTS = tuple(_BODY)
PARENTS = tuple(JOINTS.index(parent) if parent else -1 for parent, _ in _BODY.values())
EVENTS = ("start", "pick_up", "lift", "wind_up", "release", "finish")

# (joint, axis): degrees at each event. The body rests in the first pose before and the last after.
_ANGLES = {
    ("pelvis", 1): (0, 50, 5, -10, 20, 5),
    ("pelvis", 2): (0, 0, -10, -35, 20, 10),
    ("chest", 2): (0, 10, -5, -30, 25, 5),
    ("right_shoulder", 0): (-8, -10, -15, -80, -30, -8),
    ("right_shoulder", 1): (0, -60, -25, 10, -110, -15),
    ("right_elbow", 1): (-10, -10, -110, -100, -20, -25),
    ("left_shoulder", 0): (8, 15, 12, 35, 20, 8),
    ("left_shoulder", 1): (0, -20, -20, -65, 20, 0),
    ("left_elbow", 1): (-10, -25, -70, -25, -60, -20),
    ("right_hip", 1): (0, -85, -10, 5, 5, 0),
    ("right_knee", 1): (3, 65, 10, 25, 35, 8),
    ("left_hip", 1): (0, -85, -10, -30, -50, -15),
    ("left_knee", 1): (3, 65, 10, 40, 25, 8),
}
_TAKES_PER_SUBJECT = 2


@dataclass(frozen=True)
class _Subject:
    offsets: np.ndarray
    key_angles: np.ndarray
    tempo: np.ndarray
    patience: np.ndarray


def demo_dataset(
    recordings: int = 48,
    frames: int = 80,
    idle: float = 0.4,
    fps: float = 30.0,
    dims: int = 3,
    noise: float = 0.01,
    seed: int = 0,
) -> Dataset:
    """Generate about `frames` frames a recording, with about the share `idle` spent waiting.

    `noise` is the sensor's standard deviation in metres. Two dimensions give the side view.
    """
    takes = []
    for index in range(recordings):
        person = index // _TAKES_PER_SUBJECT
        subject = _draw_subject(np.random.default_rng([seed, 0, person]))
        rng = np.random.default_rng([seed, 1, index])
        events, length = _draw_timing(subject, frames, idle, rng)
        positions = _move(subject, events, length, fps, rng)
        positions += rng.normal(0, noise, positions.shape)
        takes.append(
            Recording(
                f"synthetic_{index:03d}",
                positions if dims == 3 else positions[..., ::2],
                JOINTS,
                fps,
                subject=f"synthetic_subject_{person:02d}",
                events=events,
                parents=PARENTS,
            )
        )
    note = "synthetic: generated in code, not recorded from people"
    return Dataset("demo", tuple(takes), JOINTS, PARENTS, EVENTS, notes=(note,))


def _draw_subject(rng: np.random.Generator) -> _Subject:
    build = rng.uniform(0.85, 1.15) * rng.uniform(0.85, 1.15, (len(JOINTS), 1))
    build[9:] = build[3:9]  # both sides alike
    key_angles = np.zeros((len(EVENTS), len(JOINTS), 3))
    for (joint, axis), degrees in _ANGLES.items():
        key_angles[:, JOINTS.index(joint), axis] = rng.uniform(0.55, 1.25) * np.array(degrees)
    posture = rng.normal(0, 14, key_angles.shape[1:])
    return _Subject(
        offsets=build * np.array([offset for _, offset in _BODY.values()]),
        key_angles=key_angles + posture + rng.normal(0, 4, key_angles.shape),
        tempo=rng.lognormal(0, 0.25, len(EVENTS) - 1),
        patience=rng.uniform(0.5, 1.5, 2),
    )


def _draw_timing(
    subject: _Subject, frames: int, idle: float, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    usual = frames * (1 - idle) / len(subject.tempo)
    phases = usual * subject.tempo * rng.lognormal(0, 0.15, len(subject.tempo))
    before, after = frames * idle * subject.patience * rng.dirichlet([0.8, 0.8])
    events = np.cumsum([round(before), *np.maximum(2, phases.round())]).astype(np.int64)
    return events, int(events[-1]) + 1 + round(after)


def _move(
    subject: _Subject, events: np.ndarray, length: int, fps: float, rng: np.random.Generator
) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    time = np.arange(length)
    progress = np.interp(time, events, np.arange(len(events)))
    key = np.minimum(progress.astype(int), len(events) - 2)
    share = (progress - key)[:, None, None]
    eased = share - np.sin(2 * np.pi * share) / (4 * np.pi)
    keys = subject.key_angles + rng.normal(0, 2, subject.key_angles.shape)
    angles = (1 - eased) * keys[key] + eased * keys[key + 1]
    hertz, start = rng.uniform(0.2, 0.7, keys.shape[1:]), rng.random(keys.shape[1:])
    angles += 4 * np.sin(2 * np.pi * (hertz * time[:, None, None] / fps + start))  # sway
    angles[:, 0, 2] += rng.uniform(-20, 20)  # heading
    turns = Rotation.from_euler("xyz", angles.reshape(-1, 3), degrees=True).as_matrix()
    turns = turns.reshape(length, len(JOINTS), 3, 3)
    positions = np.zeros((length, len(JOINTS), 3))
    for joint, parent in list(enumerate(PARENTS))[1:]:
        positions[:, joint] = positions[:, parent] + turns[:, parent] @ subject.offsets[joint]
        turns[:, joint] = turns[:, parent] @ turns[:, joint]
    feet = positions[:, [JOINTS.index("left_ankle"), JOINTS.index("right_ankle")]]
    return positions - feet.mean(1, keepdims=True)
