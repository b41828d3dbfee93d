"""A spec once it is read: typed values, and the places that they came from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from casa.config.plugins import Plugin
from casa.errors import InputError

MAX_RUNS = 100_000
MAX_FOLDS = 1000
MAX_NAME = 200
MAX_DESCRIPTION = 2_500  # escaped, it still fits an MLflow tag
BASE = "base"


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What one Tune trial takes. What is unset is chosen to fill the machine or the cluster."""

    cpu: Annotated[float, Field(gt=0, le=4096)] | None = None
    gpu: Annotated[float, Field(ge=0, le=1)] | None = None
    """A run uses one GPU at most; a fraction shares it between trials."""
    memory: Annotated[float, Field(gt=0, le=100_000)] | None = None
    """In GiB."""
    runs: Annotated[int, Field(ge=1, le=256)] | None = None
    """How many runs a trial trains together."""


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The keys of `search:` that are not settings. The first limit reached ends the search."""

    trials: Annotated[int, Field(ge=1, le=10_000)] | None = None
    minutes: Annotated[float, Field(gt=0, le=1_000_000)] | None = None
    finalists: Annotated[int, Field(ge=1, le=100)] = 3
    """How many of the best trials are trained over all the seeds."""
    prune: bool = True
    """Whether ASHA stops the trials that fall behind."""


@dataclass(frozen=True, kw_only=True)
class Spec:
    """A field is named as its key in the file, so that `spec.writing` can write it back."""

    name: str
    description: str = ""
    data: list[str]
    """`demo` or absolute paths."""
    seeds: list[int]
    plugins: list[str] = field(default_factory=list)
    loaded: tuple[Plugin, ...] = ()
    """What those files said."""
    base: dict[str, Any]
    arms: dict[str, dict[str, Any]]
    """What each variant changes: base, then the leave-one-out arms, then the named ones."""
    left_out: frozenset[str] = frozenset()
    """The names of the leave-one-out arms."""
    grid: dict[str, list[Any]] = field(default_factory=dict)
    space: dict[str, dict[str, list[Any]]] = field(default_factory=dict)
    """For each searched setting one of `uniform`, `log`, `integer` and `choice`."""
    budget: Budget = Budget()
    objective: str | None = None
    test_data: str | None = None
    folds: int | None = None
    margin: float | None = None
    """The largest difference in the objective that counts as no effect."""
    resources: Resources = Resources()
    quick: list[str] = field(default_factory=list)
    """The settings that are capped as --quick caps them."""
    pinned: frozenset[str] = frozenset()
    """The settings given by --set."""
    overrides: dict[str, str] = field(default_factory=dict)
    """All that --set gave, as text."""
    path: str = ""
    source: str = ""
    places: dict[tuple[str, ...], str] = field(default_factory=dict)
    """Where things stand: `()` the file, `("grid", KEY)`, `("arms", NAME, KEY)` and so on."""

    def place(self, *candidates: tuple[str, ...]) -> str:
        """The place of the first candidate that the spec has, else its file."""
        return next(self.places[each] for each in (*candidates, ()) if each in self.places)

    @contextmanager
    def blamed(self, *candidates: tuple[str, ...]) -> Iterator[None]:
        """Add that place to the input errors of a block."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.place(*candidates)}: {error}") from None
