"""The Triton kernels, checked without a GPU. `make test-kernels` runs each file in its own process,
since Triton decides at its import whether it compiles or interprets."""

from importlib import import_module

import pytest

from casa.model.kernels import fused


@pytest.fixture
def triton_on_cpu(monkeypatch):
    """Tensors on the CPU go to the kernels that those on a GPU would."""
    monkeypatch.setattr(
        fused, "_kernels", lambda name, _: import_module(f"casa.model.kernels.cuda.{name}")
    )
