"""The three operations on packed frames that torch has no fast form of: attend, norm and match."""

from types import ModuleType

import torch

from casa.config import Config
from casa.model.kernels import dense, fused

# The loss's kernel holds tiles of whole rows, and wider ones overflow a GPU's registers.
WIDEST_ON_GPU = 256


def choose(config: Config, device: torch.device) -> ModuleType:
    own = config.train.cpu_kernels if device.type == "cpu" else config.train.gpu_kernels
    return fused if own else dense
