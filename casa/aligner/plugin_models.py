"""A checkpoint whose encoder is a plugin. It holds no code: the user names the file again."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from casa.config import Config
from casa.errors import InputError
from casa.model.embedder import Embedder
from casa.model.network import Network
from casa.skeleton import Skeleton

_FRAMES, _TOLERANCE = 32, 0.02


def describe_encoder(config: Config, embedder: Embedder) -> tuple[dict[str, Any], np.ndarray]:
    """An entry for the header, and the embedding of a fixed input, which shows a later edit."""
    plugin, skeleton = (
        config.components("encoder")[config.model.encoder].plugin,
        embedder.network.skeleton,
    )
    assert skeleton is not None
    return {"file": plugin and plugin.name, "skeleton": asdict(skeleton)}, _sample(
        embedder, skeleton
    )


def skeleton_for(described: Mapping[str, Any], config: Config, name: str) -> Skeleton:
    """What the encoder was built with. InputError if its plugin was not named."""
    if config.model.encoder not in config.components("encoder"):
        file = described["file"]
        raise InputError(
            f"{name} needs the encoder {config.model.encoder} from the plugin {file}. If you trust "
            f"that file, name it: --plugin {file}, or plugins=[{file!r}] in Python"
        )
    stored: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in described["skeleton"].items()
    }
    return Skeleton(**stored)


def check_weights(
    config: Config, network: Network, arrays: Mapping[str, np.ndarray], name: str
) -> None:
    shapes = {
        k: [side.size for side in entry.sides] or [1] for k, entry in network.encode.entries.items()
    }
    stored = {
        k: list(v.shape) for k, v in arrays.items() if k.startswith(f"{config.model.encoder}/")
    }
    for key in sorted(stored.keys() | shapes.keys()):
        if stored.get(key) != shapes.get(key):
            raise _changed(config, name, f"its weight {key.partition('/')[2]} does not fit")


def check_sample(config: Config, embedder: Embedder, stored: np.ndarray, name: str) -> None:
    assert embedder.network.skeleton is not None
    with config.components("encoder")[config.model.encoder].blamed():
        now = _sample(embedder, embedder.network.skeleton)
    if not np.abs(now - stored).max() <= _TOLERANCE * np.abs(stored).max():
        raise _changed(config, name, "it gives other embeddings with the same weights")


def _sample(embedder: Embedder, skeleton: Skeleton) -> np.ndarray:
    columns = np.arange(1, 1 + len(skeleton.joints) * skeleton.dims)
    poses = np.sin(np.arange(_FRAMES)[:, None] / 5 * np.sqrt(columns) + columns)
    return next(embedder.sequences([poses.astype(np.float32)]))


def _changed(config: Config, name: str, sign: str) -> InputError:
    return config.components("encoder")[config.model.encoder].error(
        f"{config.model.encoder} has changed since {name} was trained: {sign}. Name the file as it "
        "was then; a store keeps a copy under plugins/"
    )
