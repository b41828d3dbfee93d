"""Between a `Config` and dotted keys with values as people type them."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, get_args, get_origin

from casa.config.declared import all_settings
from casa.config.fields import Setting, check
from casa.config.plugins import Plugin, PluginFile, read_plugins
from casa.config.recipes import DEFAULT_RECIPE, RECIPES
from casa.config.registry import components
from casa.config.schema import FIELDS, Config, DataConfig
from casa.errors import SettingError

_SWITCH = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}
_UNSET = ("", "none", "null")


def resolve(
    settings: Mapping[str, Any] | None = None, plugins: PluginFile | Iterable[PluginFile] = ()
) -> Config:
    """The config for dotted or nested `settings`, over their recipe. It runs the `plugins`' files.

    >>> resolve({"recipe": "paper", "train": {"lr": "3e-3"}, "augment.flip": "off"}).train.lr
    0.003
    """
    loaded = read_plugins(plugins)
    given = {key: coerce(key, value, loaded) for key, value in dotted(settings or {}).items()}
    recipe = given.setdefault("recipe", DEFAULT_RECIPE)
    return override(_defaults(loaded), RECIPES[recipe] | given)


def data_settings(settings: Mapping[str, Any]) -> DataConfig:
    """The `data` of `resolve(settings)`, for which no plugin is needed."""
    own = RECIPES[settings.get("recipe", DEFAULT_RECIPE)] | dict(settings)
    wanted = {key: coerce(key, value) for key, value in own.items() if key.startswith("data.")}
    return override(Config(), wanted).data


@cache
def _defaults(plugins: tuple[Plugin, ...]) -> Config:
    brought = {
        key: each.default for key, each in all_settings(plugins).items() if key not in FIELDS
    }
    return override(Config(plugins=plugins), brought)


def restore(stored: Mapping[str, Any], plugins: tuple[Plugin, ...] = ()) -> Config:
    """The config that `flatten` wrote. A setting added since keeps its neutral default.

    The settings of plugins are kept as they are, so their files are not needed.
    """
    values = {
        key: _parsed(key, FIELDS[key], value) if key in FIELDS else value
        for key, value in stored.items()
    }
    return override(_defaults(plugins) if plugins else Config(), values)


def override(config: Config, values: Mapping[str, Any]) -> Config:
    """`config` with some dotted keys set to values that already have the right type."""
    top: dict[str, Any] = {}
    sections: dict[str, dict[str, Any]] = {}
    extra = dict(config.extra)
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        if key in FIELDS:
            (sections.setdefault(section, {}) if section else top)[name] = value
        else:
            extra[key] = value
    for section, changes in sections.items():
        top[section] = replace(getattr(config, section), **changes)
    return replace(config, **top, extra=tuple(sorted(extra.items())))


def flatten(config: Config) -> dict[str, Any]:
    """Every setting by its dotted key, as JSON values. `resolve` is the inverse."""
    values = {key: config[key] for key in FIELDS} | dict(config.extra)
    return {key: list(each) if isinstance(each, tuple) else each for key, each in values.items()}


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


def coerce(key: str, value: Any, plugins: tuple[Plugin, ...] = ()) -> Any:
    """`value` as the type of the setting `key`, checked against its range."""
    declared = FIELDS.get(key) or all_settings(plugins).get(key)
    if declared is None:
        hint = _suggestion(key, list(all_settings(plugins)))
        raise SettingError(key, f"unknown setting {key!r}; {hint}")
    parsed = _parsed(key, declared, value)
    if isinstance(declared.allow, str):
        check(key, list(components(declared.allow, plugins)), parsed)
    return parsed


def _parsed(key: str, declared: Setting, value: Any) -> Any:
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
    if isinstance(declared.allow, str) or key == "train.device":
        parsed = parsed.lower()
    elif isinstance(declared.allow, list) and parsed not in declared.allow:
        spellings = {str(choice).lower(): choice for choice in declared.allow}
        parsed = spellings.get(str(parsed).lower(), parsed)
    if key == "train.device" and not re.fullmatch(r"auto|cpu|cuda(:\d+)?", parsed):
        raise SettingError(key, f"{key} must be auto, cpu, cuda or cuda:N, not {value!r}")
    check(key, declared.allow, parsed)
    return parsed


def _suggestion(key: str, keys: list[str]) -> str:
    same_name = [known for known in keys if known.rpartition(".")[2] == key.rpartition(".")[2]]
    nearest = same_name or difflib.get_close_matches(key.lower(), keys, n=1, cutoff=0.5)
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
