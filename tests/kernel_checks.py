"""Each kernel beside a naive float64 version, on whichever device the caller names."""

import torch
import torch.nn.functional as F

from casa.batches.spans import Spans, padded

TOLERANCE = {torch.float32: 2e-5, torch.bfloat16: 2e-2}
SHAPES = [(75, 15), (16, 1), (6, 3), (126, 21), (51, 17)]


def spans(lengths, device, padding=5):
    ends = torch.tensor(lengths).cumsum(0)
    bounds = torch.stack([ends - torch.tensor(lengths), ends], 1)
    owner = torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths))
    owner = F.pad(owner, (0, padding), value=-1)
    return Spans(bounds.int().to(device), owner.int().to(device), max(lengths))


def noise(rows, width, device, dtype, blocks=1):
    values = F.pad(torch.randn(rows, blocks, width), (0, padded(width) - width))
    return values.flatten(1).to(device, dtype).requires_grad_()


def compare(fast, naive, inputs, width=None):
    """Outputs, and the gradients of a random projection of their real columns, agree."""
    exact = [x.detach().double().requires_grad_() for x in inputs]
    got, wanted = fast(*inputs), naive(*exact)
    weights = torch.randn_like(got)
    if width:
        weights.view(len(got), -1, padded(width))[..., width:] = 0
    got_all = [got, *torch.autograd.grad(got, inputs, weights)]
    wanted_all = [wanted, *torch.autograd.grad(wanted, exact, weights.double())]
    for a, b in zip(got_all, wanted_all, strict=True):
        assert (a - b).abs().max() <= TOLERANCE[inputs[0].dtype] * b.abs().max() + 1e-6


def check_attention(kernels, width, heads, device, dtype):
    torch.manual_seed(0)
    rows, sources = spans([37, 1, 300, 16], device), spans([5, 270, 2, 33], device)
    columns = padded(width)

    def naive(q, kv):
        out = torch.zeros_like(q)
        for (a, b), (c, d) in zip(rows.bounds.tolist(), sources.bounds.tolist(), strict=True):
            for head in range(heads):
                own = slice(head, width, heads)
                scores = (F.elu(q[a:b, own]) + 1) @ (F.elu(kv[c:d, own]) + 1).T
                values = kv[c:d, columns:][:, own]
                out[a:b, own] = scores @ values / (scores.sum(1, keepdim=True) + 1e-6)
        return out

    inputs = noise(359, width, device, dtype), noise(315, width, device, dtype, blocks=2)
    compare(lambda q, kv: kernels.attend(q, kv, rows, sources, width, heads), naive, inputs, width)


def check_norm(kernels, width, beside, device, dtype):
    torch.manual_seed(0)

    def naive(x, gain, bias, other):
        y = F.layer_norm(x[:, :width], (width,), gain[0, :width], bias[0, :width])
        y = F.pad(y, (0, padded(width) - width))
        return torch.cat([other, y], 1) if beside else other + y

    def fast(x, gain, bias, other):
        return kernels.norm(x, gain[0], bias[0], other, width, beside)

    compare(fast, naive, [noise(n, width, device, dtype) for n in (133, 1, 1, 133)], width)


def check_match(kernels, width, squared, device, dtype):
    torch.manual_seed(0)
    rows, sources = spans([37, 1, 150, 16], device), spans([5, 170, 1, 33], device)
    scale = 0.1 if squared else 1.5

    def naive(z, keys):
        out = z.new_zeros(2, len(z))
        for (a, b), (c, d) in zip(rows.bounds.tolist(), sources.bounds.tolist(), strict=True):
            logits = -scale * (z[a:b, None] - keys[c:d]).norm(dim=-1) ** (2 if squared else 1)
            out[0, a:b] = logits.logsumexp(1)
            out[1, a:b] = logits.softmax(1) @ torch.arange(d - c).to(z)
        return out

    def fast(z, keys):
        return torch.stack(kernels.match(z, keys, rows, sources, scale, squared))

    compare(fast, naive, [noise(n, width, device, dtype) for n in (209, 214)])
