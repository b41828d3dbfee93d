"""What joint names and positions tell of a body: its parts, sides, bones and axes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Skeleton:
    """The body that a model sees, as plugins are told of it."""

    joints: tuple[str, ...]
    """Their names."""
    dims: int
    parents: tuple[int, ...]
    """Each joint's parent, or -1 for a root."""
    mirror: tuple[int, ...] | None
    """Each joint's twin on the other side, or itself. None where there is no left and right."""
