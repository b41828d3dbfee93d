"""The four registries: augmentations, encoders, losses and metrics.

A decorator marks a function or a class. casa's own are found in the files of four packages, and a
user's in the plugin files that a run names. Nothing is registered globally, so two specs in one
process may each have their own `occlude`.
"""

import ast
import inspect
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any

from casa.config.plugins import Plugin, module_of
from casa.errors import InputError
from casa.util.code_digest import code_digest

PACKAGES = {
    "augmentation": "casa.augment",
    "encoder": "casa.model",
    "loss": "casa.losses",
    "metric": "casa.metrics",
}
_MARKS = "_casa_marks"


@dataclass(frozen=True, eq=False)
class Component:
    kind: str
    name: str
    target: Any
    """The function or class."""
    traits: Mapping[str, Any] = field(default_factory=dict)
    """The decorator's arguments."""
    plugin: Plugin | None = None
    """None for casa's own."""

    @cached_property
    def summary(self) -> str:
        """The first paragraph of its docstring."""
        return " ".join(inspect.cleandoc(self.target.__doc__ or "").partition("\n\n")[0].split())

    @cached_property
    def place(self) -> str:
        """Its file and line, for messages."""
        if self.plugin is None:
            return self.target.__module__
        lines = [
            node.lineno
            for node in ast.walk(ast.parse(self.plugin.source))
            if isinstance(node, ast.FunctionDef | ast.ClassDef)
            and node.name == self.target.__name__
        ]
        return f"{self.plugin.path}, line {lines[0]}" if lines else self.plugin.path

    @cached_property
    def digest(self) -> str:
        """A hash of a plugin's file, less the other components in it. Empty for casa's own."""
        if self.plugin is None:
            return ""
        others = {each.target.__name__ for each in of_plugin(self.plugin)}
        return code_digest(self.plugin.source, without=others - {self.target.__name__})

    def blamed(self) -> AbstractContextManager[None]:
        """Inside, an error in a plugin becomes a message with its file and line."""
        return self.plugin.blamed(self.place) if self.plugin else nullcontext()

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")


def augmentation(target: Any = None, /, **traits: Any) -> Any:
    """Mark `f(poses, mask, skeleton)`, which returns changed poses. `augment.NAME` turns it on."""
    return _marked("augmentation", target, traits)


def encoder(target: Any = None, /, **traits: Any) -> Any:
    """Mark an `nn.Module(skeleton, width)` with `forward(poses, mask)`, for `model.encoder`."""
    return _marked("encoder", target, traits)


def loss(target: Any = None, /, *, pairs: str = "views", **traits: Any) -> Any:
    """Mark `f(z, batch)`, or an `nn.Module` with such a `forward`. `loss.NAME` is its weight.

    With `pairs="recordings"`, the two views of a pair show different recordings.
    """
    if pairs not in ("views", "recordings"):
        raise InputError(f'pairs must be "views" or "recordings", not {pairs!r}')
    return _marked("loss", target, traits | {"pairs": pairs})


def metric(target: Any = None, /, *, better: str | None = None, **traits: Any) -> Any:
    """Mark `f(embeddings, recordings)`, which returns a number. `better` is "lower" or "higher"."""
    if better not in ("lower", "higher"):
        raise InputError('say which way is better: @casa.metric(better="lower") or "higher"')
    return _marked("metric", target, traits | {"better": better})


def _marked(kind: str, target: Any, traits: dict[str, Any]) -> Any:
    """A target may be marked several times, each with a `name=` of its own."""

    def mark(target: Callable[..., Any]) -> Callable[..., Any]:
        if not (callable(target) and hasattr(target, "__name__")):
            raise InputError(f"@casa.{kind} goes on a function or a class, not on {target!r}")
        setattr(target, _MARKS, [(kind, traits), *vars(target).get(_MARKS, ())])
        return target

    return mark if target is None else mark(target)


@cache
def components(kind: str, plugins: tuple[Plugin, ...] = ()) -> Mapping[str, Component]:
    """casa's own components of one kind, by their trait `order`, and then those of `plugins`."""
    if plugins:
        theirs = (each for plugin in plugins for each in of_plugin(plugin) if each.kind == kind)
        return MappingProxyType({**components(kind), **{each.name: each for each in theirs}})
    package = import_module(PACKAGES[kind])
    files = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    names = [each.name for each in files if not each.ispkg]
    found = [each for name in names for each in _found(import_module(name)) if each.kind == kind]
    found.sort(key=lambda each: each.traits.get("order", 0))
    return MappingProxyType({each.name: each for each in found})


@cache
def of_plugin(plugin: Plugin) -> tuple[Component, ...]:
    found = tuple(_found(module_of(plugin), plugin))
    if not found:
        raise InputError(
            f"{plugin.path} defines nothing for casa: mark a function or a class with "
            "@casa.augmentation, @casa.encoder, @casa.loss or @casa.metric"
        )
    return found


def _found(module: ModuleType, plugin: Plugin | None = None) -> Iterator[Component]:
    """What the module itself defines, and not what it imports."""
    for target in {id(each): each for each in vars(module).values()}.values():
        own = issubclass(type(target), FunctionType | type)
        if own and target.__module__ == module.__name__:
            for kind, traits in vars(target).get(_MARKS, ()):
                name = traits.get("name", target.__name__.lower())
                yield Component(kind, name, target, traits, plugin)
