"""The three operations on packed frames that torch has no fast form of: attend, norm and match."""

from types import ModuleType

import torch

from casa.config import Config
from casa.model.kernels import dense, fused


def choose(config: Config, device: torch.device) -> ModuleType:
    return fused if device.type == "cpu" or config.train.gpu_kernels else dense
