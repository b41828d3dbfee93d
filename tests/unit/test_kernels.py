import pytest
import torch

from casa.model.kernels import dense, fused
from kernel_checks import SHAPES, check_attention, check_match, check_norm

pytestmark = [
    pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16]),
    pytest.mark.parametrize("kernels", [fused, dense], ids=["fused", "dense"]),
]


@pytest.mark.parametrize(("width", "heads"), SHAPES)
def test_attention_equals_softmax_free_attention_per_head(kernels, width, heads, dtype):
    check_attention(kernels, width, heads, "cpu", dtype)


@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize("width", [6, 75, 128])
def test_norm_equals_layer_norm_of_the_real_columns(kernels, width, beside, dtype):
    check_norm(kernels, width, beside, "cpu", dtype)


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("width", [6, 75])
def test_match_equals_a_dense_softmax(kernels, width, squared, dtype):
    check_match(kernels, width, squared, "cpu", dtype)
