"""How a setting is declared and checked."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from casa.errors import SettingError


@dataclass(frozen=True)
class Setting:
    type: Any
    default: Any
    help: str
    allow: Any = None
    """A closed range (low, high), a list of choices, or the kind of component that it names."""
    needs: Any = None
    """A function of the config: whether the setting acts. If not, it is left out of a run's key."""
    keyword: str | None = None
    """The argument of a component that it is passed as."""


def setting(default: Any, help: str, *, allow: Any = None, needs: Any = None) -> Any:
    """Declare a setting of a section. Its default is how casa behaved before it existed."""
    return field(default=default, metadata={"help": help, "allow": allow, "needs": needs})


def check(key: str, allow: Any, value: Any) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise SettingError(key, f"{key} must be a finite number, not {value}")
    if value is None:
        return
    if isinstance(allow, list) and value not in allow:
        raise SettingError(key, f"{key} must be one of {', '.join(map(str, allow))}, not {value!r}")
    if isinstance(allow, tuple) and not allow[0] <= value <= allow[1]:
        raise SettingError(key, f"{key} must be from {allow[0]:,} to {allow[1]:,}, not {value}")


@dataclass(frozen=True, kw_only=True)
class Section:
    """A group of settings, checked when built."""

    prefix: ClassVar[str] = ""

    def __post_init__(self) -> None:
        for each in fields(self):
            check(self.prefix + each.name, each.metadata.get("allow"), getattr(self, each.name))

    def declared(self) -> dict[str, Setting]:
        """Its settings, and those of the sections in it, by dotted key."""
        found: dict[str, Setting] = {}
        for each in fields(self):
            if isinstance(value := getattr(self, each.name), Section):
                found |= value.declared()
            elif each.metadata:
                found[self.prefix + each.name] = Setting(each.type, each.default, **each.metadata)
        return found
