"""What a worker tells the driver while it trains. The results themselves go through the store."""

from dataclasses import dataclass

from casa_tune.store.records import State


@dataclass(frozen=True)
class Tick:
    key: str
    step: int
    steps: int
    score: float | None = None
    """The best validation objective so far, where the run has just been validated."""


@dataclass(frozen=True)
class Ended:
    key: str
    state: State
    score: float | None = None
    error: str | None = None
