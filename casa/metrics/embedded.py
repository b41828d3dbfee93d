"""Recordings as a model sees them, with what several metrics derive from them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np

from casa.config import Config
from casa.data.dataset import Recording
from casa.errors import Diverged

T = TypeVar("T")


class Model(Protocol):
    @property
    def config(self) -> Config: ...

    def embed_all(
        self, recordings: Sequence[Recording], online: bool = False
    ) -> list[np.ndarray]: ...


class Embedded:
    """The recordings of one split and action. Each part is computed when it is first needed."""

    def __init__(self, model: Model, recordings: Sequence[Recording], config: Config):
        self.model, self.recordings, self.config = model, recordings, config
        self._derived: dict[tuple[Any, ...], Any] = {}

    def __len__(self) -> int:
        return len(self.recordings)

    def embed(self, recordings: Sequence[Recording]) -> list[np.ndarray]:
        embeddings = self.model.embed_all(recordings, online=self.config.eval.online)
        for recording, embedding in zip(recordings, embeddings, strict=True):
            if not np.isfinite(embedding).all():
                name = getattr(recording, "name", "an array")
                raise Diverged(f"the embedding of {name} is not finite")
        return embeddings

    @cached_property
    def embeddings(self) -> list[np.ndarray]:
        return self.embed(self.recordings)

    @cached_property
    def labelled(self) -> "Embedded":
        """The recordings that have labels: probes need not embed the others."""
        kept = [recording for recording in self.recordings if recording.labelled]
        return self if len(kept) == len(self) else Embedded(self.model, kept, self.config)

    def derived(self, function: Callable[..., T], *arguments: Any) -> T:
        """`function(self, *arguments)`, computed once for all the metrics that ask for it."""
        key = (function, *arguments)
        if key not in self._derived:
            self._derived[key] = function(self, *arguments)
        return self._derived[key]
