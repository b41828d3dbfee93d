"""Every kernel compiles to machine code, from the arguments that a step launches it with."""

import pkgutil
from importlib import import_module
from types import SimpleNamespace

import pytest
import torch
import triton
from triton.backends.compiler import GPUTarget

from casa.model import kernels
from casa.model.kernels import cuda
from device_steps import small_run, whole_gradient

# Compute capability, and the bytes of shared memory that one block may have.
GPUS = {"L4": (89, 99 * 1024), "H100": (90, 227 * 1024)}


def launchable():
    """The jitted functions that no other one calls."""
    found = set()
    for info in pkgutil.iter_modules(cuda.__path__):
        members = vars(import_module(f"{cuda.__name__}.{info.name}")).values()
        jitted = [member for member in members if isinstance(member, triton.JITFunction)]
        for function in jitted:
            if not any(f" {function.__name__}(" in f.src for f in jitted if f is not function):
                found.add((function.__module__, function.__name__))
    return found


@pytest.mark.parametrize("width", [16, 32, 60, 75, kernels.WIDEST_ON_GPU])  # every size of tile
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("model", GPUS)
def test_every_kernel_compiles_and_fits(model, dtype, width, triton_on_cpu, monkeypatch):
    capability, shared_memory = GPUS[model]
    driver = SimpleNamespace(
        get_current_device=lambda: capability,  # Triton keeps what it compiled by device
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    launch, compiled = triton.JITFunction.run, []

    def only_compile(function, *args, warmup, **options):
        compiled.append((function, launch(function, *args, warmup=True, **options)))

    monkeypatch.setattr(triton.JITFunction, "run", only_compile)
    for recipe in ("paper", "robust"):
        whole_gradient(small_run({"recipe": recipe, "model.width": width}), dtype)

    assert {(f.__module__, f.__name__) for f, _ in compiled} == launchable()
    for _, binary in compiled:
        assert binary.asm["cubin"]
        assert binary.metadata.target.arch == capability
        assert binary.metadata.shared <= shared_memory
