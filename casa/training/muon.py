"""Muon's step for weight matrices: the momentum, with every singular value brought near 1."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

# An odd polynomial that lifts small singular values quickly (Jordan et al., 2024).
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.7750, 2.0315
_ITERATIONS = 5
_ADAM_RMS = 0.2  # of a usual Adam step at a rate of 1, which lets one rate serve both


class Matrices:
    """The matrices in a flat vector. Those of one shape are stacked and treated together."""

    def __init__(self, places: Iterable[np.ndarray], device: torch.device) -> None:
        """Each of `places` is [rows, columns]: where the cells of a matrix lie in the vector."""
        stacks = defaultdict(list)
        for cells in places:
            wide = cells if cells.shape[0] <= cells.shape[1] else cells.T
            stacks[wide.shape].append(wide)
        self._stacks = [
            torch.tensor(np.stack(s), device=device).contiguous() for s in stacks.values()
        ]

    def orthogonalize(self, momentum: Tensor, rate: Tensor, step: Tensor) -> None:
        """Overwrite the matrices' cells of the flat `step` with Muon's."""
        for cells in self._stacks:
            stack = momentum.index_select(0, cells.flatten()).view(cells.shape)
            size = rate * (_ADAM_RMS * cells.shape[2] ** 0.5)
            step.index_copy_(0, cells.flatten(), _newton_schulz(stack).mul_(size).view(-1))


def _newton_schulz(x: Tensor) -> Tensor:
    """Nearly orthogonal rows for each of `x` [matrices, rows, columns], with rows ≤ columns."""
    x = x / torch.linalg.matrix_norm(x, keepdim=True).clamp_min(1e-7)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=_CUBIC, alpha=_QUINTIC), x, beta=_LINEAR)
    return x
