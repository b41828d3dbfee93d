"""An example plugin, with one idea of each kind. Copy it, and change what you like."""

from itertools import pairwise
from typing import Annotated

import numpy as np
import torch
from torch import nn

import casa
from casa.align import align, carry


@casa.augmentation
def occlude(poses, mask, skeleton, share: Annotated[float, "The share of joints hidden."] = 0.2):
    """Hide some joints of each view."""
    return poses * (torch.rand(len(poses), 1, poses.shape[2], 1, device=poses.device) > share)


@casa.encoder
class Transformer(nn.Module):
    """Softmax attention over the frames of a view, after a convolution that sees the movement."""

    def __init__(self, skeleton, width, layers: int = 2, heads: int = 3, dropout: float = 0.0):
        super().__init__()
        self.stem = nn.Conv1d(len(skeleton.joints) * skeleton.dims, width, 5, padding=2)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, heads, 2 * width, dropout, batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )

    def forward(self, poses, mask):
        x = self.stem(poses.flatten(2).mT).mT.relu()
        for layer in self.layers:
            x = layer(x, src_key_padding_mask=~mask)
        return x


@casa.loss
def smoothness(z, batch):
    """Keep the embeddings of neighbouring frames close."""
    return (z.diff(dim=1).square().sum(-1) * batch.mask[:, 1:]).mean()


@casa.metric(better="lower")
def last_event_error(embeddings, recordings):
    """How far the last event lands from its place when it is carried by DTW, in % of the length."""
    labelled = [
        (embedding, recording.events[-1])
        for embedding, recording in zip(embeddings, recordings, strict=True)
        if recording.events is not None and recording.events[-1] >= 0
    ]
    errors = [
        abs(carry(align(a, b), [event])[0] - truth) / len(b)
        for (a, event), (b, truth) in pairwise(labelled)
    ]
    return 100 * float(np.mean(errors)) if errors else None
