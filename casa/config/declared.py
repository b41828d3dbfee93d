"""The settings that components bring: their switch or weight, and their keyword arguments."""

import inspect
import typing
from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import Annotated, Any, Literal, get_args, get_origin

from casa.config.fields import Setting
from casa.config.plugins import Plugin
from casa.config.registry import PACKAGES, Component, components, of_plugin
from casa.config.schema import BASELINE_NAMES, FIELDS, Config

# What casa passes to a plugin: in this order, and then by name those that it may ask for.
_ARGUMENTS = {
    "augmentation": (("poses", "mask", "skeleton"), ()),
    "encoder": (("skeleton", "width"), ()),
    "loss": (("z", "batch"), ()),
    "metric": (("embeddings", "recordings"), ("train", "embed")),
}
_LOSS_MODULE = ((), ("skeleton", "width"))
_TRAITS = {"loss": {"pairs"}, "metric": {"better", "unit", "perfect"}}
_TYPES = (bool, int, float, str)
_SPEC_KEYS = ("name", "seeds", "objective", "resources", "search", "folds", "margin", "plugins")


@cache
def all_settings(plugins: tuple[Plugin, ...] = ()) -> Mapping[str, Setting]:
    """casa's fixed settings, then those of every component. Checks the plugins' declarations."""
    own = [each for kind in PACKAGES for each in components(kind).values()]
    theirs = [each for plugin in plugins for each in of_plugin(plugin)]
    _check_names(own, theirs)
    settings = dict(FIELDS)
    for component in own + theirs:
        settings |= {key: each for key, each in _settings_of(component) if key not in FIELDS}
    return settings


def keywords(component: Component, config: Config) -> dict[str, Any]:
    """The values of the component's own settings, to call it with."""
    prefix, settings = f"{component.name}.", all_settings(config.plugins)
    return {
        each.keyword: config[key]
        for key, each in settings.items()
        if each.keyword and key.startswith(prefix)
    }


def in_use(config: Config, *kinds: str) -> list[Component]:
    """The components of these kinds that the settings turn on."""
    found = (each for kind in kinds for each in config.components(kind).values())
    return [each for each in found if _is_on(each, config)]


def training_plugins(config: Config) -> list[Component]:
    """The users' components that take part in a step."""
    if not config.plugins:
        return []
    return [each for each in in_use(config, "augmentation", "encoder", "loss") if each.plugin]


def _is_on(component: Component, config: Config) -> bool:
    name = component.name
    if component.kind == "augmentation":
        return bool(config.get(f"augment.{name}"))
    if component.kind == "loss":
        return config.loss.kind == name or bool(config.get(f"loss.{name}"))
    return component.kind == "metric" or config.model.encoder == name


def _check_names(own: list[Component], theirs: list[Component]) -> None:
    reserved = {each.name for each in own} | {key.partition(".")[0] for key in FIELDS}
    reserved |= {*BASELINE_NAMES, *_SPEC_KEYS}
    seen: dict[str, Component] = {}
    for each in theirs:
        switch = {"augmentation": "augment", "loss": "loss"}.get(each.kind)
        if each.name in reserved or f"{switch}.{each.name}" in FIELDS:
            raise each.error(f"casa already uses the name {each.name!r}: rename it")
        if not (each.name.isascii() and each.name.isidentifier()):
            raise each.error(f"use ASCII letters, digits and _ in the name {each.name!r}")
        if (first := seen.setdefault(each.name, each)) is not each:
            raise each.error(f"the name {each.name!r} is taken at {first.place}: rename one")
        if unknown := each.traits.keys() - _TRAITS.get(each.kind, set()):
            raise each.error(f"@casa.{each.kind} takes no argument {min(unknown)!r}")


def _settings_of(component: Component) -> Iterator[tuple[str, Setting]]:
    name, summary = component.name, component.summary
    if component.kind == "augmentation":
        # While it is off, a run has the key that it would have without the component.
        yield f"augment.{name}", Setting(bool, False, summary, needs=partial(_is_on, component))
    elif component.kind == "loss" and not component.traits.get("packed"):
        about = f"The weight with which the loss {name} is added to that of loss.kind. {summary}"

        def added(config: Config) -> bool:
            return config.loss.kind != name and _is_on(component, config)

        yield f"loss.{name}", Setting(float, 0.0, about.strip(), (0, 10**9), added)
    for keyword in _keyword_parameters(component):
        yield f"{name}.{keyword.name.lower()}", _keyword_setting(component, keyword)


def _keyword_parameters(component: Component) -> list[inspect.Parameter]:
    """The annotated parameters with a default. A plugin's other ones must be those casa passes."""
    target, kind = component.target, component.kind
    function = target.__init__ if inspect.isclass(target) else target
    parameters = list(inspect.signature(function).parameters.values())[inspect.isclass(target) :]
    parameters = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if component.plugin is None:
        return [p for p in parameters if p.default is not p.empty and p.kind is p.KEYWORD_ONLY]
    if kind != "loss" and inspect.isclass(target) != (kind == "encoder"):
        wanted = "a subclass of torch.nn.Module" if kind == "encoder" else "a function"
        raise component.error(f"@casa.{kind} goes on {wanted}")
    passed, offered = (
        _LOSS_MODULE if kind == "loss" and inspect.isclass(target) else _ARGUMENTS[kind]
    )
    first, rest = parameters[: len(passed)], parameters[len(passed) :]
    if len(first) < len(passed) or any(
        p.kind is p.KEYWORD_ONLY or (p.default is not p.empty and p.name != name)
        for p, name in zip(first, passed, strict=True)
    ):
        raise component.error(f"{target.__name__} must first take ({', '.join(passed)})")
    rest = [p for p in rest if p.name not in offered]
    for parameter in rest:
        if parameter.default is parameter.empty:
            raise component.error(
                f"casa passes {target.__name__} only {', '.join(passed + offered)}; to make "
                f"{parameter.name} a setting, give it a type and a default, as in "
                f"`{parameter.name}: float = 0.1`"
            )
    return [p for p in rest if p.annotation is not p.empty]


def _keyword_setting(component: Component, keyword: inspect.Parameter) -> Setting:
    kind, allow, about = (
        keyword.annotation,
        None,
        f"The argument {keyword.name} of {component.name}.",
    )
    if isinstance(kind, str):  # from __future__ import annotations
        kind = _evaluated(kind, component)
    if get_origin(kind) is Annotated:
        kind, about = get_args(kind)[0], str(get_args(kind)[1])
    if get_origin(kind) is Literal:
        kind, allow = type(get_args(kind)[0]), list(get_args(kind))
    types = [each for each in get_args(kind) or [kind] if each is not type(None)]
    optional = type(None) in get_args(kind)
    if len(types) != 1 or types[0] not in _TYPES or (get_args(kind) and not optional):
        raise component.error(
            f"the setting {keyword.name} must be a bool, int, float, str or Literal, not {kind}; "
            "without a type it is no setting"
        )
    default = keyword.default
    if types[0] is float and type(default) is int:
        default = float(default)
    if default is not None and (
        type(default) is not types[0] or default not in (allow or [default])
    ):
        raise component.error(f"the default {default!r} of {keyword.name} does not fit its type")
    kind = types[0] | None if optional or default is None else types[0]
    return Setting(kind, default, about, allow, partial(_is_on, component), keyword.name)


def _evaluated(annotation: str, component: Component) -> Any:
    def holder() -> None: ...

    holder.__annotations__ = {"value": annotation}
    namespace = vars(inspect.getmodule(component.target))
    try:
        return typing.get_type_hints(holder, namespace, include_extras=True)["value"]
    except (NameError, AttributeError, TypeError, SyntaxError) as error:
        raise component.error(f"the type {annotation} cannot be read: {error}") from None
