"""Adam, AdamW and Muon on one flat vector, in kernels that a CUDA graph can replay."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from casa.config import TrainConfig
from casa.training.muon import Matrices

BETAS, EPSILON = (0.9, 0.999), 1e-8
HALVINGS = [0.15 + 0.05 * n for n in range(8)]  # the paper's epochs 30, 40, … 100 of 200
RATES = 3  # numbers in `Optimizer.rates`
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
    """All that a step changes: the weights, the gradient's moments and the summed loss.

    Muon takes the `matrices`, as `Layout.matrices` gives them, and leaves the rest to AdamW.
    After the first `learned` weights comes state, which has no gradient and does not decay.
    """

    def __init__(
        self,
        config: TrainConfig,
        weights: Tensor,
        matrices: Iterable[np.ndarray] = (),
        learned: int | None = None,
    ) -> None:
        self.config, self.weights = config, weights
        self.mean, self.square = torch.zeros_like(weights), torch.zeros_like(weights)
        self.loss_sum = weights.new_zeros(1)
        self._learned = slice(learned)
        self._muon = Matrices(matrices, weights.device) if config.optimizer == "muon" else None

    def tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    def rates(self, step: int) -> Tensor:
        """Adam's step size and ε, corrected for its bias, and the plain rate.

        A graph must read them from memory.
        """
        rate = learning_rate(self.config, step)
        first, second = (1 - beta ** (step + 1) for beta in BETAS)
        adam = torch.tensor([-rate / first, EPSILON]) * second**0.5
        return torch.cat([adam, torch.tensor([-rate])])

    def update(self, loss: Tensor, gradient: Tensor, rates: Tensor) -> None:
        step_size, epsilon, rate = rates
        gradient = gradient * (self.config.clip / (gradient.norm() + 1e-6)).clamp_max(1)
        if decay := self.config.weight_decay:
            if self.config.optimizer == "adam":
                gradient[self._learned].add_(self.weights[self._learned], alpha=decay)
            else:
                self.weights[self._learned].mul_(1 + decay * rate)
        self.mean.lerp_(gradient, 1 - BETAS[0])
        self.square.lerp_(gradient.square(), 1 - BETAS[1])
        step = self.mean / self.square.sqrt().add_(epsilon)
        if self._muon:
            nesterov = gradient.lerp_(self.mean, BETAS[0])
            self._muon.orthogonalize(nesterov, rate, step.mul_(step_size))
            self.weights += step
        else:
            self.weights.addcmul_(step, step_size)
        self.loss_sum += loss
