"""All that can be checked of the GPU's path without a GPU: `make test-gpu-path`.

test_interpreted.py needs a process of its own, since Triton decides at its import whether it
compiles or interprets.
"""

from importlib import import_module

import pytest

import fake_cuda
from casa.model.kernels import fused


@pytest.fixture
def gpu(monkeypatch):
    return fake_cuda.install(monkeypatch)


@pytest.fixture
def triton_on_cpu(monkeypatch):
    """Tensors on the CPU go to the kernels that those on a GPU would."""
    monkeypatch.setattr(
        fused, "_kernels", lambda name, _: import_module(f"casa.model.kernels.cuda.{name}")
    )
