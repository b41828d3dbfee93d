"""Pose priors: move a pose to a plausible one nearby, as decode(encode(pose) + noise).

VPoser serves SMPL poses. Any other skeleton gets a small autoencoder fitted on its training frames.
"""

from __future__ import annotations

import contextlib
import hashlib
import tempfile
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, linear

from casa.body.vposer import load_vposer
from casa.util.cache import cache_folder
from casa.util.threads import one_torch_thread

__all__ = ["PosePrior", "fit_pose_prior", "load_vposer"]

_FIT_VERSION = 3  # part of the cache key: raise it when the fit changes
_MOST_LATENT = 32  # as VPoser, which also keeps about half of its inputs
_HIDDEN = 64
_STEPS = 500
_BATCH = 256
_RATE = 3e-3
_LATENT_NOISE = 0.1  # the decoder learns the neighbourhood that the augmentation will visit
_MOST_FRAMES = 50_000

_fitted: dict[str, dict[str, Tensor]] = {}


class PosePrior(nn.Module):
    """An autoencoder of frames [N, F] whose latent has zero mean and unit variance on its data.

    Each half is a linear map plus one hidden layer. No state dict holds the weights.
    """

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.latent = len(weights["encode_bias"])
        for name, value in weights.items():
            self.register_buffer(name, value.clone(), persistent=False)

    def encode(self, frames: Tensor) -> Tensor:
        return _half(dict(self.named_buffers()), "encode", frames)

    def decode(self, latent: Tensor) -> Tensor:
        return _half(dict(self.named_buffers()), "decode", latent)

    def perturb(self, frames: Tensor, noise: Tensor) -> Tensor:
        """Frames [N, F], moved by noise [N, latent]."""
        return self.decode(self.encode(frames) + noise)


def fit_pose_prior(frames: np.ndarray | Tensor) -> PosePrior:
    """The prior for normalised training frames [N, F]: the same frames always give the same one."""
    data = torch.as_tensor(frames).detach().to("cpu", torch.float32).contiguous()
    digest = hashlib.sha256(f"{_FIT_VERSION} {torch.__version__} {data.shape}".encode())
    digest.update(data.numpy().data)
    key = digest.hexdigest()
    if key not in _fitted:
        path = cache_folder("pose-priors") / f"{key}.safetensors"
        try:
            _fitted[key] = safetensors.torch.load(path.read_bytes())
        except (OSError, safetensors.SafetensorError):
            # Sums depend on the thread count, and a cached prior must equal anybody else's.
            with one_torch_thread(), torch.enable_grad():
                _fitted[key] = _fit(data)
            _remember(path, _fitted[key])
    return PosePrior(_fitted[key])


def _half(weights: dict[str, Tensor], half: str, x: Tensor) -> Tensor:
    hidden = leaky_relu(linear(x, weights[f"{half}_in"], weights[f"{half}_in_bias"]))
    return linear(x, weights[f"{half}_skip"], weights[f"{half}_bias"]).addmm(
        hidden, weights[f"{half}_out"].T
    )


def _fit(frames: Tensor) -> dict[str, Tensor]:
    generator = torch.Generator().manual_seed(0)
    frames = frames[torch.randperm(len(frames), generator=generator)[:_MOST_FRAMES]]
    centre = frames.mean(0)
    spread = (frames - centre).square().mean().sqrt().clamp_min(1e-6)
    frames = (frames - centre) / spread

    weights = _train(_from_principal_components(frames, generator), frames, generator)
    latent = _half(weights, "encode", frames)
    mean, deviation = latent.mean(0), _deviation(latent)
    _fold(weights, "encode", (1 / spread, -centre / spread), (1 / deviation, -mean / deviation))
    _fold(weights, "decode", (deviation, mean), (spread, centre))
    return weights


def _train(
    start: dict[str, Tensor], frames: Tensor, generator: torch.Generator
) -> dict[str, Tensor]:
    weights = {name: value.requires_grad_() for name, value in start.items()}
    optimizer = torch.optim.Adam(weights.values(), _RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, _STEPS)
    for _ in range(_STEPS):
        batch = frames[torch.randint(len(frames), (_BATCH,), generator=generator)]
        latent = _half(weights, "encode", batch)
        noise = _LATENT_NOISE * _deviation(latent) * torch.randn(latent.shape, generator=generator)
        optimizer.zero_grad()
        (_half(weights, "decode", latent + noise) - batch).square().mean().backward()
        optimizer.step()
        schedule.step()
    return {name: value.detach() for name, value in weights.items()}


def _from_principal_components(frames: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
    """Start as PCA, so that a short fit can only add to it."""
    latent = min(_MOST_LATENT, (frames.shape[1] + 1) // 2)
    axes = torch.linalg.eigh(frames.T.double() @ frames.double()).eigenvectors[:, -latent:].float()
    weights: dict[str, Tensor] = {}
    for half, skip in (("encode", axes.T), ("decode", axes)):
        outputs, inputs = skip.shape
        weights |= {
            f"{half}_skip": skip.clone(memory_format=torch.contiguous_format),
            f"{half}_bias": torch.zeros(outputs),
            f"{half}_in": torch.randn(_HIDDEN, inputs, generator=generator) / inputs**0.5,
            f"{half}_in_bias": torch.zeros(_HIDDEN),
            f"{half}_out": torch.zeros(outputs, _HIDDEN),
        }
    return weights


def _deviation(latent: Tensor) -> Tensor:
    return ((latent - latent.mean(0)).square().mean(0) + 1e-8).sqrt()


def _fold(
    weights: dict[str, Tensor],
    half: str,
    before: tuple[Tensor, Tensor],
    after: tuple[Tensor, Tensor],
) -> None:
    """Take a (scale, shift) before the half and one after it into its weights."""
    for matrix, bias in (("skip", "bias"), ("in", "in_bias")):
        weights[f"{half}_{bias}"] += weights[f"{half}_{matrix}"] @ before[1]
        weights[f"{half}_{matrix}"] *= before[0]
    for matrix in ("skip", "out"):
        weights[f"{half}_{matrix}"] *= after[0].reshape(-1, 1)
    weights[f"{half}_bias"] = weights[f"{half}_bias"] * after[0] + after[1]


def _remember(path: Path, weights: dict[str, Tensor]) -> None:
    with contextlib.suppress(OSError):  # without a cache the next process fits it again
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(safetensors.torch.save(weights))
            draft.replace(path)
