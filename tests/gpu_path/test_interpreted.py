"""Under Triton's interpreter the kernels give what naive versions and the plain ones give."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from casa.model.kernels import fused
from device_steps import small_run, whole_gradient
from kernel_checks import check_attention, check_match, check_norm

pytestmark = [
    pytest.mark.skipif(not triton.knobs.runtime.interpret, reason="needs TRITON_INTERPRET=1"),
    pytest.mark.usefixtures("triton_on_cpu"),
]
in_both_types = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)


@pytest.fixture(autouse=True)
def products_of_bfloat16(monkeypatch):
    """The interpreter keeps bfloat16 as integers, and would multiply those."""
    dot = InterpreterBuilder.create_dot

    def widened(x):
        if x.dtype.scalar != tl.bfloat16:
            return x
        return TensorHandle((x.data.astype(np.uint32) << 16).view(np.float32), tl.float32)

    monkeypatch.setattr(
        InterpreterBuilder,
        "create_dot",
        lambda self, a, b, *rest: dot(self, widened(a), widened(b), *rest),
    )


@in_both_types
@pytest.mark.parametrize(("width", "heads"), [(6, 3), (51, 17)])
def test_attention(width, heads, dtype):
    check_attention(fused, width, heads, "cpu", dtype)


@in_both_types
@pytest.mark.parametrize("flag", [False, True])
@pytest.mark.parametrize("width", [6, 75, 256])
def test_norm_and_match(width, flag, dtype):
    check_norm(fused, width, flag, "cpu", dtype)
    check_match(fused, width, flag, "cpu", dtype)


@pytest.mark.parametrize("recipe", ["paper", "robust", "contrastive"])
def test_a_step_has_the_gradient_of_the_plain_kernels(recipe):
    settings = {"recipe": recipe, "model.depth": 1, "model.heads": 4, "train.batch_size": 2}
    wanted = whole_gradient(small_run(settings | {"train.cpu_kernels": False}))
    got = whole_gradient(small_run(settings))
    assert (got - wanted).abs().max() < 1e-4 * wanted.abs().max()
