"""How a setting is declared and checked."""

import math
from dataclasses import Field, dataclass, field, fields
from typing import Any, ClassVar

from casa.errors import SettingError


def setting(default: Any, help: str, *, allow: Any = None, needs: Any = None) -> Any:
    """Declare a setting.

    `allow` is a closed range (low, high) or a list of choices. `needs` is a function of the whole
    config that says whether the setting acts; one that does not is left out of a run's key.
    """
    return field(default=default, metadata={"help": help, "allow": allow, "needs": needs})


def check(key: str, declared: Field[Any], value: Any) -> None:
    allow = declared.metadata.get("allow")
    if isinstance(value, float) and not math.isfinite(value):
        raise SettingError(key, f"{key} must be a finite number, not {value}")
    if allow is None or value is None:
        return
    if isinstance(allow, list):
        if value not in allow:
            raise SettingError(key, f"{key} must be one of {', '.join(allow)}, not {value!r}")
    elif not allow[0] <= value <= allow[1]:
        raise SettingError(key, f"{key} must be from {allow[0]:,} to {allow[1]:,}, not {value}")


@dataclass(frozen=True, kw_only=True)
class Section:
    """A group of settings, checked when built."""

    prefix: ClassVar[str] = ""

    def __post_init__(self) -> None:
        for declared in fields(self):
            check(self.prefix + declared.name, declared, getattr(self, declared.name))
