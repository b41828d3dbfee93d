"""CASA: recordings of a skeleton in, embeddings and alignments in time out.

    dataset = casa.load_dataset("demo")
    model = casa.train(dataset, {"train.steps": 300})
    path = model.align(dataset.recordings[0], dataset.recordings[1])

Names are imported on first use, so that `import casa` does not load torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

_HOMES = {
    **dict.fromkeys(["augmentation", "encoder", "loss", "metric"], "casa.config.registry"),
    "evaluate": "casa.metrics.scoring",
    "load_dataset": "casa.data",
    "load_model": "casa.aligner",
    "load_recording": "casa.data",
    "train": "casa.training.loop",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'casa' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
