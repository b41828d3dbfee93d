import pytest
import torch

from kernel_checks import SHAPES, check_attention, check_match, check_norm

pytestmark = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


@pytest.mark.parametrize(("width", "heads"), SHAPES)
def test_attention_equals_softmax_free_attention_per_head(width, heads, dtype):
    check_attention(width, heads, "cpu", dtype)


@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize("width", [6, 75, 128])
def test_norm_equals_layer_norm_of_the_real_columns(width, beside, dtype):
    check_norm(width, beside, "cpu", dtype)


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("width", [6, 75])
def test_match_equals_a_dense_softmax(width, squared, dtype):
    check_match(width, squared, "cpu", dtype)
