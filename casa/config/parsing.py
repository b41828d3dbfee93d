"""Between a `Config` and dotted keys with values as people type them."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import Field, fields, replace
from typing import Any, get_args, get_origin

from casa.config.fields import Section, check
from casa.config.recipes import DEFAULT_RECIPE, RECIPES
from casa.config.schema import Config
from casa.errors import SettingError

_DEFAULTS = Config()
_SWITCH = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}
_UNSET = ("", "none", "null")


def _declared(section: Section) -> dict[str, Field[Any]]:
    found: dict[str, Field[Any]] = {}
    for declared in fields(section):
        value = getattr(section, declared.name)
        if isinstance(value, Section):
            found |= _declared(value)
        else:
            found[section.prefix + declared.name] = declared
    return found


FIELDS = _declared(_DEFAULTS)
KEYS = tuple(FIELDS)


def resolve(settings: Mapping[str, Any] | None = None) -> Config:
    """The config for dotted or nested `settings`, over their recipe.

    >>> resolve({"recipe": "paper", "train": {"lr": "3e-3"}, "augment.flip": "off"}).train.lr
    0.003
    """
    given = {key: coerce(key, value) for key, value in dotted(settings or {}).items()}
    recipe = given.setdefault("recipe", DEFAULT_RECIPE)
    return override(_DEFAULTS, RECIPES[recipe] | given)


def restore(stored: Mapping[str, Any]) -> Config:
    """The config that `flatten` wrote. A setting added since keeps its neutral default."""
    return override(_DEFAULTS, {key: coerce(key, value) for key, value in stored.items()})


def override(config: Config, values: Mapping[str, Any]) -> Config:
    """`config` with some dotted keys set to values that already have the right type."""
    top: dict[str, Any] = {}
    sections: dict[str, dict[str, Any]] = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (sections.setdefault(section, {}) if section else top)[name] = value
    for section, changes in sections.items():
        top[section] = replace(getattr(config, section), **changes)
    return replace(config, **top)


def flatten(config: Config) -> dict[str, Any]:
    """Every setting by its dotted key, as JSON values. `resolve` is the inverse."""
    flat = {}
    for key in KEYS:
        section, _, name = key.rpartition(".")
        value = getattr(getattr(config, section) if section else config, name)
        flat[key] = list(value) if isinstance(value, tuple) else value
    return flat


def dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings as dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        key = f"{prefix}{name}"
        found = dotted(value, f"{key}.") if isinstance(value, Mapping) else {key: value}
        for twice in found.keys() & flat.keys():
            raise SettingError(twice, f"{twice} is set twice")
        flat |= found
    return flat


def coerce(key: str, value: Any) -> Any:
    """`value` as the type of the setting `key`, checked against its range."""
    if key not in FIELDS:
        raise SettingError(key, f"unknown setting {key!r}; {_suggestion(key)}")
    declared = FIELDS[key]
    kind: Any = declared.type
    if type(None) in get_args(kind):
        if value is None or str(value).strip().lower() in _UNSET:
            return None
        kind = get_args(kind)[0]
    parse, wanted = _PARSERS[get_origin(kind) or kind]
    try:
        parsed = parse(value)
    except (ValueError, KeyError, TypeError, OverflowError):
        raise SettingError(key, f"{key} must be {wanted}, not {value!r}") from None
    if isinstance(declared.metadata["allow"], list) or key == "train.device":
        parsed = parsed.lower()
    if key == "train.device" and not re.fullmatch(r"auto|cpu|cuda(:\d+)?", parsed):
        raise SettingError(key, f"{key} must be auto, cpu, cuda or cuda:N, not {value!r}")
    check(key, declared, parsed)
    return parsed


def _suggestion(key: str) -> str:
    same_name = [known for known in KEYS if known.rpartition(".")[2] == key.rpartition(".")[2]]
    nearest = same_name or difflib.get_close_matches(key.lower(), KEYS, n=1, cutoff=0.5)
    return f"did you mean {nearest[0]}?" if nearest else "`casa settings` lists them all"


def _number(value: Any) -> float:
    if isinstance(value, bool):
        raise TypeError
    return float(value)


def _whole(value: Any) -> int:
    number = _number(value)
    if not number.is_integer():
        raise ValueError
    return int(number)


def _text(value: Any) -> str:
    if value is None or isinstance(value, bool | list | tuple):
        raise TypeError
    return str(value).strip()


def _names(value: Any) -> tuple[str, ...]:
    items = value.strip("[] ").split(",") if isinstance(value, str) else value or ()
    return tuple(name for name in map(_text, items) if name)


_PARSERS: dict[type, tuple[Any, str]] = {
    bool: (lambda value: _SWITCH[str(value).strip().lower()], "on or off"),
    int: (_whole, "a whole number"),
    float: (_number, "a number"),
    str: (_text, "text"),
    tuple: (_names, "a list of names"),
}
