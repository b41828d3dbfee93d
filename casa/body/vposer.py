"""VPoser v2 (Pavlakos et al., 2019; the download `V02_05`), without its training framework."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn

from casa.body import files, rotations
from casa.errors import InputError

_JOINTS = 21
_BODY = slice(3, 3 + 3 * _JOINTS)  # the pose vector without the root and the hands
_HIDDEN = 512
_LATENT = 32
_PREFIX = "vp_model."


class VPoser(nn.Module):
    """The mean of VPoser's encoder, and its decoder. Its weights stay out of any state dict."""

    latent = _LATENT

    def __init__(self, layers: list[tuple[Tensor, Tensor]]) -> None:
        super().__init__()
        for index, (weight, bias) in enumerate(layers):
            self.register_buffer(f"weight{index}", weight.detach().float(), persistent=False)
            self.register_buffer(f"bias{index}", bias.detach().float()[:, None], persistent=False)

    def perturb(self, pose: Tensor, noise: Tensor) -> Tensor:
        """SMPL poses [N, 72], moved by noise [N, 32]. The root and the hands stay as they are."""
        latent = self._layer(1, self._hidden(0, pose[:, _BODY].T)) + noise.T
        columns = self._layer(4, self._hidden(3, self._hidden(2, latent)))
        matrices = rotations.from_two_columns(columns.unflatten(0, (_JOINTS, 3, 2)))
        body = rotations.to_vectors(matrices).flatten(0, 1).T
        return torch.cat([pose[:, : _BODY.start], body, pose[:, _BODY.stop :]], 1)

    def _layer(self, index: int, x: Tensor) -> Tensor:
        return self.get_buffer(f"bias{index}").addmm(self.get_buffer(f"weight{index}"), x)

    def _hidden(self, index: int, x: Tensor) -> Tensor:
        return nn.functional.leaky_relu_(self._layer(index, x))


def load_vposer(path: str | Path) -> VPoser:
    """Read the checkpoint, or the folder that holds it, without running code from it."""
    path = files.vposer_file(path)
    try:
        weights = _read_weights(path)
        _check(weights)
    except Exception as error:  # torch.load has no error type of its own
        reason = str(error).splitlines()[0] if str(error) else type(error).__name__
        raise InputError(f"{path} is not a VPoser v2 (V02_05) checkpoint: {reason}") from error

    def layer(name: str) -> tuple[Tensor, Tensor]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def batch_norm(name: str) -> tuple[Tensor, Tensor]:
        scale = weights[f"{name}.weight"] / (weights[f"{name}.running_var"] + 1e-5).sqrt()
        return scale.diag(), weights[f"{name}.bias"] - scale * weights[f"{name}.running_mean"]

    # The encoder has one activation, so the layers on either side of it are each one matrix.
    first = _compose(batch_norm("encoder_net.1"), layer("encoder_net.2"))
    second = _compose(
        batch_norm("encoder_net.4"), *(layer(f"encoder_net.{i}") for i in (6, 7, "8.mu"))
    )
    return VPoser([first, second, *(layer(f"decoder_net.{i}") for i in (0, 3, 5))])


def _read_weights(path: Path) -> dict[str, Tensor]:
    class Ignored:
        """Stands in for the training framework's classes, which the checkpoint also names."""

        def __init__(self, *_: object) -> None: ...

    foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    with torch.serialization.safe_globals([(Ignored, name) for name in foreign]):
        state = torch.load(path, map_location="cpu", weights_only=True)["state_dict"]
    return {
        name.removeprefix(_PREFIX): value.double()
        for name, value in state.items()
        if name.startswith(_PREFIX) and not name.endswith("num_batches_tracked")
    }


def _check(weights: dict[str, Tensor]) -> None:
    """Require exactly the published network's tensors."""
    matrices = {
        "encoder_net.2": (_HIDDEN, 3 * _JOINTS),
        "encoder_net.6": (_HIDDEN, _HIDDEN),
        "encoder_net.7": (_HIDDEN, _HIDDEN),
        "encoder_net.8.mu": (_LATENT, _HIDDEN),
        "encoder_net.8.logvar": (_LATENT, _HIDDEN),
        "decoder_net.0": (_HIDDEN, _LATENT),
        "decoder_net.3": (_HIDDEN, _HIDDEN),
        "decoder_net.5": (6 * _JOINTS, _HIDDEN),
    }
    expected: dict[str, tuple[int, ...]] = {}
    for name, shape in matrices.items():
        expected |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    for name, size in (("encoder_net.1", 3 * _JOINTS), ("encoder_net.4", _HIDDEN)):
        expected |= {
            f"{name}.{part}": (size,) for part in ("weight", "bias", "running_mean", "running_var")
        }
    found = {name: tuple(value.shape) for name, value in weights.items()}
    for name in sorted(expected.keys() | found.keys()):
        if found.get(name) != expected.get(name):
            raise ValueError(
                f"{name} is {found.get(name, 'missing')}, not {expected.get(name, 'absent')}"
            )


def _compose(*layers: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    weight, bias = layers[0]
    for next_weight, next_bias in layers[1:]:
        weight, bias = next_weight @ weight, next_weight @ bias + next_bias
    return weight, bias
