"""The objective without labels, on strides that start on either foot."""

import numpy as np

from casa.config import resolve
from casa.data.dataset import Recording
from casa.metrics.scoring import score


def strides(start, count=2, frames=120):
    """Two feet in turn. A third point creeps on, too little to see, so that a model can count."""
    phase = start + np.linspace(0, 2 * np.pi * count, frames)
    left = np.column_stack([np.sin(phase), np.cos(phase)])
    creep = np.column_stack([np.linspace(0, 1e-3, frames), np.zeros(frames)])
    return Recording("r", np.stack([left, -left, creep], 1), ("a", "b", "c"))


class Model:
    def __init__(self, embed):
        self.embed_all = lambda recordings, online: [embed(r.positions) for r in recordings]


def test_it_prefers_the_pose_to_a_perfect_counter_which_cycle_error_prefers():
    held_out = [strides(start) for start in (0, np.pi, 0.1, np.pi + 0.1)]
    noise = np.random.default_rng(0).normal
    pose, counter, either_foot = (
        score(Model(embed), [], held_out, resolve(), ["match_error", "cycle_error"])
        for embed in (
            lambda p: p[:, 0] + noise(0, 0.02, (len(p), 2)),
            lambda p: p[:, 2] * 1e3,
            lambda p: np.column_stack([p[:, 0, 0] * p[:, 0, 1], p[:, 0, 0] ** 2]),
        )
    )
    assert counter["cycle_error"] < 1 and pose["cycle_error"] > 10
    assert pose["match_error"] < 8
    assert min(counter["match_error"], either_foot["match_error"]) > 40
