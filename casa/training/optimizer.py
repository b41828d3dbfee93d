"""Adam on one flat vector, in a few kernels that a CUDA graph can replay."""

import math

import torch
from torch import Tensor

from casa.config import TrainConfig

BETAS, EPSILON = (0.9, 0.999), 1e-8
HALVINGS = [0.15 + 0.05 * n for n in range(8)]  # the paper's epochs 30, 40, … 100 of 200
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
    """All that a step changes: weights, Adam's moments, the averaged weights and the summed loss."""

    def __init__(self, config: TrainConfig, weights: Tensor) -> None:
        self.config, self.weights = config, weights
        self.mean, self.square = torch.zeros_like(weights), torch.zeros_like(weights)
        self.averaged = weights.clone() if config.average else weights
        self.loss_sum = weights.new_zeros(1)

    def tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    def rates(self, step: int) -> Tensor:
        """The numbers that change with the step. A graph must read them from memory."""
        config, lr = self.config, learning_rate(self.config, step)
        first, second = (1 - beta ** (step + 1) for beta in BETAS)
        remembered = max(1, min(config.average * config.steps, 1 + step / 4))
        correction = math.sqrt(second)
        return torch.tensor(
            [
                -lr * correction / first,
                EPSILON * correction,
                1 - lr * config.weight_decay,
                1 / remembered,
            ]
        )

    def update(self, loss: Tensor, gradient: Tensor, rates: Tensor) -> None:
        step_size, epsilon, decay, novelty = rates
        gradient = gradient * (self.config.clip / (gradient.norm() + 1e-6)).clamp_max(1)
        self.mean.lerp_(gradient, 1 - BETAS[0])
        self.square.lerp_(gradient.square_(), 1 - BETAS[1])
        if self.config.weight_decay:
            self.weights.mul_(decay)
        self.weights.addcmul_(self.mean / self.square.sqrt().add_(epsilon), step_size)
        if self.config.average:
            self.averaged.lerp_(self.weights, novelty)
        self.loss_sum += loss
