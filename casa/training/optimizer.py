"""Adam on one flat vector, in a few kernels that a CUDA graph can replay."""

import math

import torch
from torch import Tensor

from casa.config import TrainConfig

BETAS, EPSILON = (0.9, 0.999), 1e-8
HALVINGS = [0.15 + 0.05 * n for n in range(8)]  # the paper's epochs 30, 40, … 100 of 200
RATES = 2  # numbers in `Optimizer.rates`
WARM_UP = 0.05


def learning_rate(config: TrainConfig, step: int) -> float:
    done = step / config.steps
    if config.schedule == "halving":
        return config.lr / 2 ** sum(done >= at - 1e-9 for at in HALVINGS)
    if config.schedule == "cosine":
        warm = min(1, (step + 1) / (WARM_UP * config.steps))
        return config.lr * warm * (1 + math.cos(math.pi * done)) / 2
    return config.lr


class Optimizer:
    """All that a step changes: the weights, Adam's moments and the summed loss."""

    def __init__(self, config: TrainConfig, weights: Tensor) -> None:
        self.config, self.weights = config, weights
        self.mean, self.square = torch.zeros_like(weights), torch.zeros_like(weights)
        self.loss_sum = weights.new_zeros(1)

    def tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    def rates(self, step: int) -> Tensor:
        """The step size and ε, corrected for Adam's bias. A graph must read them from memory."""
        first, second = (1 - beta ** (step + 1) for beta in BETAS)
        return torch.tensor([-learning_rate(self.config, step) / first, EPSILON]) * second**0.5

    def update(self, loss: Tensor, gradient: Tensor, rates: Tensor) -> None:
        step_size, epsilon = rates
        gradient = gradient * (self.config.clip / (gradient.norm() + 1e-6)).clamp_max(1)
        self.mean.lerp_(gradient, 1 - BETAS[0])
        self.square.lerp_(gradient.square_(), 1 - BETAS[1])
        self.weights.addcmul_(self.mean / self.square.sqrt().add_(epsilon), step_size)
        self.loss_sum += loss
