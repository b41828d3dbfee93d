"""Which engine and which kernels a run gets on its device."""

import warnings

import torch

from casa.batches.spans import padded
from casa.config import Config
from casa.config.parsing import override
from casa.devices.gpu import device_name
from casa.devices.self_check import fast_step_fault
from casa.model.kernels import WIDEST_ON_GPU
from casa.training.cuda_engine import CudaEngine
from casa.training.engine import CpuEngine, Engine
from casa.training.sampler import Sampler

ENGINES: dict[str, type[Engine]] = {"cpu": CpuEngine, "cuda": CudaEngine}
_MOST_CELLS = 2**31  # in a matrix, for the Triton kernels' 32-bit offsets
_MOST_WEIGHTS_ON_CPU = 2_000_000


def with_safe_kernels(
    config: Config, sampler: Sampler, device: torch.device
) -> tuple[Config, str | None]:
    """The config to train with, and what the self-check found if it turned the fast step off."""
    if device.type != "cuda" or not config.train.gpu_kernels:
        return config, None
    columns, rows = padded(config.model.width or 0), 2 * sampler.pairs * sampler.longest
    fault = None
    if columns <= WIDEST_ON_GPU and 4 * rows * columns < _MOST_CELLS:
        if not (fault := fast_step_fault(device)):
            return config, None
        warnings.warn(f"Training eagerly: the fast step failed its check: {fault}", stacklevel=2)
    return override(config, {"train.gpu_kernels": False}), fault


def embedding_device(config: Config, weights: torch.Tensor) -> torch.device:
    """The CPU, where helpers can do it beside the steps, unless that would be far too slow."""
    heavy = config.eval.online or len(weights) > _MOST_WEIGHTS_ON_CPU
    return weights.device if heavy else torch.device("cpu")


def describe(engine: Engine, fault: str | None) -> dict[str, str]:
    """An entry of `model.info["hardware"]`."""
    precision = str(engine.dtype).removeprefix("torch.")
    entry = {"device": device_name(engine.device), "precision": precision, "step": engine.path}
    return entry | ({"fault": fault} if fault else {})
