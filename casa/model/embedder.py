"""A network with its weights: normalised poses in, embeddings out, in float32."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from casa.batches.packing import Packing, lay_out
from casa.model.network import Network
from casa.util.lazy import Tensor, torch

# Frames embedded at once: few enough for the cache on a CPU, enough to fill a GPU.
_ROWS = {"cpu": 2048, "cuda": 1 << 16}
_PADDED_ROWS = 1 << 17  # the plain kernels pad every sequence of a group to the longest


@dataclass(frozen=True)
class Embedder:
    network: Network
    flat: Tensor
    stride: int = 1

    def __call__(self, recordings: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Embed every frame of each [T, features]: with a stride, as interleaved sequences."""
        embedded = [np.empty((len(r), self.network.width), np.float32) for r in recordings]
        phases = [
            (poses[phase :: self.stride], out[phase :: self.stride])
            for poses, out in zip(recordings, embedded, strict=True)
            for phase in range(min(self.stride, len(poses)))
        ]
        for (_, out), result in zip(phases, self.sequences([p for p, _ in phases]), strict=True):
            out[:] = result
        return embedded

    def sequences(self, sequences: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """Embed sequences that already are at the network's rate."""
        # One at a time for a plugin, so that no embedding depends on another's padding.
        most = _ROWS[self.flat.device.type] if self.network.packed else 0
        for group in _groups(sequences, most):
            with torch.inference_mode():
                embedded = self._embed(group)
            yield from embedded

    def _embed(self, group: list[np.ndarray]) -> list[np.ndarray]:
        """Each sequence is its own second view."""
        network, device = self.network, self.flat.device
        lengths = np.array([len(sequence) for sequence in group])
        rows, copies = int(lengths.sum()), 1 + network.encode.reads_other_view
        arrays, _ = lay_out(np.append(lengths, lengths * (copies - 1)), rows, rows * copies)
        tensors = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
        frames = Packing(**tensors, split=rows, longest=int(lengths.max()))
        poses = torch.from_numpy(np.concatenate(group * copies)).to(device)
        weights = network.layout.views(self.flat)
        x = network.encode(weights, poses, frames)[:rows]
        if network.config.embed_after_head:
            x = network.project(weights, x)
        return np.split(x[:, : network.width].cpu().numpy(), lengths.cumsum()[:-1])


def _groups(sequences: Sequence[np.ndarray], most: int) -> Iterator[list[np.ndarray]]:
    """In order. A group ends once it has `most` rows, or before padding would make it huge."""
    group: list[np.ndarray] = []
    rows = longest = 0
    for sequence in sequences:
        if group and (
            rows >= most or (len(group) + 1) * max(longest, len(sequence)) > _PADDED_ROWS
        ):
            yield group
            group, rows, longest = [], 0, 0
        group.append(sequence)
        rows, longest = rows + len(sequence), max(longest, len(sequence))
    if group:
        yield group
