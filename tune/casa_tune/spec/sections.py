"""The sections of a spec that hold data and settings."""

import os
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from casa.config.declared import all_settings
from casa.config.plugins import Plugin, PluginFile, read_plugins
from casa_tune.spec import values
from casa_tune.spec.nodes import Node, add_once
from casa_tune.spec.schema import MAX_NAME, Budget


class Sections:
    """Reads the sections that hold settings, and notes where each of those stands."""

    def __init__(
        self, path: Path, sections: dict[str, Node], plugins: Sequence[PluginFile] = ()
    ) -> None:
        self.path, self.folder, self.sections = path, path.absolute().parent, sections
        self.places: dict[tuple[str, ...], str] = {(): str(path)}
        self.places |= {(name,): node.place for name, node in sections.items()}
        own = map(self._plugin, self.node("plugins").items("plugins"))
        given = (
            each if isinstance(each, Plugin) else Path(each).expanduser().absolute()
            for each in plugins
        )
        self.scope = values.Scope(self.folder, read_plugins([*own, *given]))
        all_settings(self.scope.plugins)  # checks them, whether a setting names them or not

    def _plugin(self, node: Node) -> Plugin:
        with node.blamed():
            return read_plugins(self.folder / Path(node.text("plugins")).expanduser())[0]

    def node(self, name: str) -> Node:
        return self.sections.get(name, Node("", str(self.path)))

    def keys(self, node: Node, *under: str) -> dict[str, Node]:
        found = values.dotted_nodes(node, " ".join(under))
        self.places |= {(*under, key): child.place for key, child in found.items()}
        return found

    def settings(self, node: Node, *under: str) -> dict[str, Any]:
        found = self.keys(node, *under)
        return {key: values.setting(key, child, self.scope) for key, child in found.items()}

    def data(self) -> list[str]:
        listed = self.node("data").items("data")
        if not listed:
            raise self.node("data").error("no data: add `data: PATH` or `data: demo`, or --data")
        return [self._existing(each, "data") for each in listed]

    def test_data(self) -> str | None:
        node = self.node("test_data")
        return self._existing(node, "test_data") if node.value else None

    def _existing(self, node: Node, what: str) -> str:
        path = data_path(node.text(what), self.folder)
        if path != "demo" and not os.path.exists(path):  # noqa: PTH110
            raise node.error(f"there is no {path}; a path here starts from the spec's folder")
        return path

    def left_out(self) -> dict[str, dict[str, Any]]:
        listed: dict[str, Node] = {}
        for node in self.node("leave_one_out").items("leave_one_out"):
            add_once(listed, node.text("leave_one_out").lower(), node)
        arms = {}
        for (key, node), short in zip(listed.items(), short_names(listed), strict=True):
            arms[name := f"no-{short}"] = {key: values.switched_off(key, node, self.scope)}
            self.places["arms", name] = self.places["arms", name, key] = node.place
        return arms

    def named_arms(self, taken: list[str]) -> dict[str, dict[str, Any]]:
        arms = {}
        for name, node in self.node("arms").entries("arms").items():
            if name in taken:
                raise node.error(f"the table already has a row called {name!r}; rename this arm")
            if not is_one_line(name) or len(name) > MAX_NAME:
                raise node.error("an arm's name must be one short line of text")
            self.places["arms", name] = node.place
            arms[name] = self.settings(node, "arms", name)
        return arms

    def grid(self) -> dict[str, list[Any]]:
        found = self.keys(self.node("grid"), "grid")
        return {key: values.choices(key, node, self.scope) for key, node in found.items()}

    def search(self) -> tuple[dict[str, dict[str, list[Any]]], Budget]:
        node = self.node("search")
        entries = {key.lower(): child for key, child in node.entries("search").items()}
        if not entries:
            return {}, Budget()
        # `recipe` is the one setting without a dot, so its range would read as nested keys.
        ranges = {"recipe": entries.pop("recipe")} if "recipe" in entries else {}
        limits = {
            key: child
            for key, child in entries.items()
            if "." not in key and not isinstance(child.value, dict)
        }
        budget = values.section(Budget, Node(limits, node.place), "search")
        rest = {key: child for key, child in entries.items() if key not in limits}
        ranges |= self.keys(Node(rest, node.place), "search")
        if not ranges:
            raise node.error(
                "nothing to search: add a range, as in `train.lr: {log: [1e-4, 1e-2]}`"
            )
        if budget.trials is None and budget.minutes is None:
            raise node.error("a search needs a budget: `trials: 30`, `minutes: 60` or both")
        space = {key: values.search_range(key, each, self.scope) for key, each in ranges.items()}
        return space, budget


def short_names(keys: Mapping[str, Any]) -> list[str]:
    """Each key without its section, unless two would then be the same."""
    short = [key.rpartition(".")[2] for key in keys]
    return short if len(set(short)) == len(short) else list(keys)


def is_one_line(name: str) -> bool:
    return not any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name)


def data_path(location: str | os.PathLike[str], folder: Path) -> str:
    path = folder / Path(location).expanduser()
    is_demo = location == "demo" or (str(location).lower() == "demo" and not path.exists())
    return "demo" if is_demo else str(path)
