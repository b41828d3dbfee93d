"""The paper's model as plain PyTorch: eager, float32, per-head einsum attention, padded views.

It is the baseline of the step benchmark, and the tests compare the product's model with it.
"""

import math

import torch
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.merge = (
            nn.Linear(width, width, bias=False) for _ in range(4)
        )
        self.expand = nn.Linear(2 * width, 2 * width, bias=False)
        self.contract = nn.Linear(2 * width, width, bias=False)
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x, source, source_mask):
        q = (functional.elu(self.query(x)) + 1).unflatten(2, (self.heads, -1))
        k = (functional.elu(self.key(source)) + 1) * source_mask[..., None]
        k, v = k.unflatten(2, (self.heads, -1)), self.value(source).unflatten(2, (self.heads, -1))
        summary = torch.einsum("bshi,bshj->bhij", k, v)
        scale = 1 / (torch.einsum("bthi,bhi->bth", q, k.sum(1)) + 1e-6)
        message = torch.einsum("bthi,bhij->bthj", q, summary) * scale[..., None]
        message = self.norm1(self.merge(message.flatten(2)))
        return x + self.norm2(self.contract(self.expand(torch.cat([x, message], 2)).relu()))


class Plain(nn.Module):
    def __init__(self, width, heads, depth=4):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(2 * depth))
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, a, b, a_mask, b_mask, source):
        """The loss of views a and b [B, T, width]; frame j of b is frame source[j] of a."""
        frames, width = a.shape[1:]
        even, index = width + width % 2, torch.arange(frames, device=a.device)
        angles = index[:, None] * 10000 ** -(torch.arange(0, even, 2, device=a.device) / even)
        table = torch.stack([angles.sin(), angles.cos()], 2).flatten(1)[:, :width]
        a, b = (self.stem(x) * math.sqrt(even) + table for x in (a, b))
        for own, cross in zip(self.blocks[::2], self.blocks[1::2], strict=True):
            a, b = own(a, a, a_mask), own(b, b, b_mask)
            a = cross(a, b, b_mask)
            b = cross(b, a, a_mask)
        logits = -torch.cdist(self.head(b), self.head(a)) / (0.1 * width**1.5)
        expected = logits.masked_fill(~a_mask[:, None], -torch.inf).softmax(2) @ index.float()
        return ((expected - source).square() * b_mask).sum() / b_mask.sum()


def plain_stepper(recordings, heads, batch_size, device):
    """A function that takes one step, with the temporal, translation and flip augmentations."""
    poses = nn.utils.rnn.pad_sequence([torch.from_numpy(r) for r in recordings], True).to(device)
    lengths = torch.tensor([len(r) for r in recordings], device=device)
    index = torch.arange(poses.shape[1], device=device)
    model = Plain(poses[0, 0].numel(), heads).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 3e-4)
    mirror = torch.tensor([1, -1, 1], device=device)

    def uniform(*shape):
        return torch.rand(batch_size, *shape, device=device)

    def step():
        chosen = torch.randint(len(poses), (batch_size,), device=device)
        a, a_mask = poses[chosen], index < lengths[chosen, None]
        kept = a_mask & (uniform(len(index)) >= uniform(1) / 2)
        source = (~kept).argsort(dim=1, stable=True)
        b = a.take_along_dim(source[..., None, None], 1)
        b = b + 0.1 * torch.randn_like(b) * (uniform(1, 1, 1) < 0.3)
        b = torch.where(uniform(1, 1, 1) < 0.3, b.flip(2) * mirror, b)
        b_mask = index < kept.sum(1, keepdim=True)
        optimizer.zero_grad()
        model(a.flatten(2), b.flatten(2), a_mask, b_mask, source).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()

    return step
