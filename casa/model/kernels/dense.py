"""The operations of `fused` in torch alone, on sequences padded to the longest."""

import torch
from torch import Tensor
from torch.nn import functional

from casa.batches.spans import ATTENTION_EPSILON, COINCIDENT, NORM_EPSILON, Spans


def attend(q: Tensor, kv: Tensor, rows: Spans, sources: Spans, width: int, heads: int) -> Tensor:
    columns = q.shape[1]
    queries, (pairs, real) = _padded(q, rows)[0], _padded(kv, sources)
    keys = (functional.elu(pairs[..., :width]) + 1) * real[..., None]
    head = torch.arange(width, device=q.device) % heads
    same_head = head[:, None] == head
    queries = functional.elu(queries[..., :width]) + 1
    above = queries @ (keys.mT @ pairs[..., columns : columns + width] * same_head)
    below = queries @ (keys.sum(1)[..., None] * same_head)
    message = _packed(above / (below + ATTENTION_EPSILON), rows)
    return functional.pad(message, (0, columns - width)).to(q.dtype)


def norm(x: Tensor, gain: Tensor, bias: Tensor, other: Tensor, width: int, beside: bool) -> Tensor:
    real, gain, bias = (tensor[..., :width].float() for tensor in (x, gain, bias))
    y = functional.layer_norm(real, [width], gain, bias, NORM_EPSILON)
    y = functional.pad(y, (0, x.shape[1] - width)).to(x.dtype)
    return torch.cat([other, y], 1) if beside else other + y


def match(
    z: Tensor, keys: Tensor, rows: Spans, sources: Spans, scale: float, squared: bool
) -> tuple[Tensor, Tensor]:
    own, (other, real) = _padded(z, rows)[0], _padded(keys, sources)
    norms = own.square().sum(2)[..., None] + other.square().sum(2)[:, None]
    squares = norms.baddbmm(own, other.mT, alpha=-2).clamp_min(COINCIDENT)
    logits = (-scale * (squares if squared else squares.sqrt())).where(real[:, None], -torch.inf)
    expected = logits.softmax(2) @ torch.arange(sources.longest, device=z.device).float()
    found = _packed(torch.stack([logits.logsumexp(2), expected], 2), rows)
    return found[:, 0], found[:, 1]


def _padded(x: Tensor, spans: Spans) -> tuple[Tensor, Tensor]:
    """Float32 [sequences, longest, columns], and the mask of its real frames."""
    row = spans.bounds[:, :1] + torch.arange(spans.longest, device=x.device)
    return x.float()[row % len(x)], row < spans.bounds[:, 1:]


def _packed(x: Tensor, spans: Spans) -> Tensor:
    frame = torch.arange(len(spans.owner), device=x.device) - spans.bounds[spans.owner, 0]
    return x[spans.owner, frame % spans.longest] * (spans.owner >= 0)[:, None]
