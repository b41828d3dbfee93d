"""The self-check's process: compare the fast step with the eager one on the GPU that is named.

It exits with 0 if they agree. Otherwise its last line says what went wrong.
"""

import sys
import traceback

import torch

from casa.config import RECIPES, TrainConfig
from casa.devices import self_check
from casa.doctor.compare import compare
from casa.training.engine import choose_dtype

_WITH_KERNELS = ("robust", "paper")  # between them, they launch every kernel in every way


def check(device: torch.device) -> None:
    fast, eager = ({"train.device": str(device), "train.gpu_kernels": on} for on in (True, False))
    for recipe in RECIPES:
        compare(recipe, "float32", fast, eager)
    if choose_dtype(TrainConfig(), device) == torch.bfloat16:
        for recipe in _WITH_KERNELS:
            compare(recipe, "bfloat16", fast, eager)


def main(name: str) -> int:
    device = torch.device(name)
    self_check.verdicts[device] = None  # or its runs would start a check of their own
    try:
        check(device)
    except Exception as error:
        traceback.print_exc()
        print(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
