"""Time the body model beside smplx's whole mesh, the pose priors, and the baselines' losses.

The models are generated stand-ins of the official sizes. Usage: python benchmarks/body.py
"""

import os
import sys
import tempfile
import timeit
from pathlib import Path

import smplx
import torch

from casa.body import load_body, priors
from casa.losses.lav import lav
from casa.losses.sampled import sample_frames
from casa.losses.tcc import tcc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import standins

FRAMES = 4000  # about the second views of one Penn Action batch
MESH_FRAMES = 250


def show(name, call, scale=1, repeat=5):
    print(f"{name:56}{1000 * scale * min(timeit.repeat(call, number=1, repeat=repeat)):9.1f} ms")


def main(folder):
    os.environ["XDG_CACHE_HOME"] = str(folder)
    standins.write_models(folder)
    path = standins.write_plain(folder / "SMPLX_NEUTRAL.npz", standins.model_arrays("smplx"))
    mesh = smplx.SMPLX(str(path), batch_size=MESH_FRAMES).requires_grad_(False)
    body, hands = load_body("smpl", folder), load_body("mano", folder)
    vposer = priors.load_vposer(standins.write_vposer(folder / "vposer.ckpt"))
    pose, hand_pose, shape, noise, frames = (
        torch.randn(FRAMES, size) for size in (72, 102, 20, 32, 75)
    )

    print(f"{FRAMES} frames, {torch.get_num_threads()} threads")
    part = pose[:MESH_FRAMES, 3:66]
    show(
        f"smplx, whole mesh (scaled from {MESH_FRAMES} frames)",
        lambda: mesh(body_pose=part),
        FRAMES / MESH_FRAMES,
    )
    show("SMPL-X to 25 joints", lambda: body(pose, shape))
    show("MANO to 42 joints", lambda: hands(hand_pose, shape))
    show("VPoser", lambda: vposer.perturb(pose, noise))
    show("fitting the pose autoencoder", lambda: priors.fit_pose_prior(frames), repeat=1)
    prior = priors.fit_pose_prior(frames)
    show("the pose autoencoder", lambda: prior.perturb(frames, noise))

    z, lengths = torch.randn(64, 20, 75, requires_grad=True), torch.full((64,), 80)
    sampled = sample_frames(torch.rand(64, 20), lengths)
    for loss in (tcc, lav):
        name = f"{loss.__name__} and its gradient, 64 pairs of 20 frames"
        show(name, lambda loss=loss: loss(z, sampled, lengths).backward())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
