"""YAML as a tree of text, in which every value knows its line.

Scalars stay text until a setting gives them a type. So `3e-4` is a number, `off` is a switch's
value in one place and an arm's name in another, and an arm called `1.10` keeps its zero.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from casa.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 200_000
"""With aliases written out."""
YAML_TAG = "tag:yaml.org,2002:"


@dataclass(frozen=True)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    place: str
    """`FILE, line N`. For the value of a key, the line is the key's."""

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Add this place to the input errors of a block."""
        try:
            yield
        except InputError as error:
            raise self.error(str(error)) from None

    def text(self, what: str) -> str:
        if not isinstance(self.value, str) or not self.value:
            raise self.error(f"{what} needs a single value")
        return self.value

    def items(self, what: str) -> "list[Node]":
        """A list's items. A single value is a list of one, and nothing is an empty list."""
        if isinstance(self.value, dict):
            raise self.error(f"{what} must be a list, as in [a, b]")
        if isinstance(self.value, list):
            return self.value
        return [self] if self.value else []

    def entries(self, what: str) -> "dict[str, Node]":
        if self.value and not isinstance(self.value, dict):
            raise self.error(f"{what} must hold `key: value` pairs, with a space after each colon")
        return self.value if isinstance(self.value, dict) else {}

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value


def read_yaml(path: Path) -> tuple[Node, str]:
    """The file's tree and its text."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for a spec")
    try:
        text = content.decode("utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")  # As pasted.
        _check_depth(text, path)
        root = YAML(typ="safe", pure=True).compose(text)
    except (UnicodeDecodeError, ReaderError):
        raise InputError(f"{path} is not UTF-8 text: save the spec as UTF-8") from None
    except MarkedYAMLError as error:
        cause = ", ".join(filter(None, [error.context, error.problem]))
        cause += "; indent with spaces, not tabs" if "'\\t'" in cause else ""
        line = (error.context_mark or error.problem_mark).line + 1
        raise InputError(f"{path}, line {line}: not valid YAML: {cause}") from None
    if root is None:
        raise InputError(f"{path} is empty")
    return _Converter(path).convert(root, root, 0), text


def _check_depth(text: str, path: Path) -> None:
    """Before composing, which recurses."""
    depth = 0
    for event in YAML(typ="safe", pure=True).parse(text):
        depth += isinstance(event, events.CollectionStartEvent)
        depth -= isinstance(event, events.CollectionEndEvent)
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1
            raise InputError(f"{path}, line {line}: nested more than {MAX_DEPTH} levels deep")


class _Converter:
    def __init__(self, path: Path) -> None:
        self.path, self.count = path, 0

    def convert(self, node: nodes.Node, at: nodes.Node, depth: int) -> Node:
        here = Node("", f"{self.path}, line {at.start_mark.line + 1}")
        self.count += 1
        if depth > MAX_DEPTH:
            raise here.error(f"aliases nest more than {MAX_DEPTH} levels deep")
        if self.count > MAX_VALUES:
            raise here.error(f"more than {MAX_VALUES:,} values, with aliases written out")
        if not str(node.tag).startswith(YAML_TAG) or "python/" in str(node.tag):
            raise here.error(f"a spec takes no tags such as {node.tag}")
        if isinstance(node, nodes.MappingNode):
            return Node(self._entries(node, depth), here.place)
        if isinstance(node, nodes.SequenceNode):
            return Node([self.convert(item, item, depth + 1) for item in node.value], here.place)
        return Node(node.value.strip(), here.place)

    def _entries(self, mapping: nodes.Node, depth: int) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key, value in mapping.value:
            name = self.convert(key, key, depth + 1).text("a key")
            child = self.convert(value, key, depth + 1)
            if name == "<<":
                for source in child.value if isinstance(child.value, list) else [child]:
                    merged = source.entries("<<") | merged
            else:
                add_once(own, name, child)
        return merged | own


def add_once(entries: dict[str, Node], key: str, node: Node) -> None:
    if key in entries:
        raise node.error(f"{key} is given twice, first on {entries[key].place.split(', ')[-1]}")
    entries[key] = node
