"""Finding and reading a spec. What needs the data is checked later, by `casa_tune.plan`."""

import difflib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import quote

from casa.config.plugins import PluginFile
from casa.errors import InputError
from casa_tune.spec import values
from casa_tune.spec.nodes import Node, read_yaml
from casa_tune.spec.schema import BASE, MAX_DESCRIPTION, MAX_NAME, Budget, Resources, Spec
from casa_tune.spec.sections import Sections, data_path, is_one_line
from casa_tune.store.records import BASELINES

__all__ = ["Spec", "load_spec", "shipped_specs", "spec_name"]

Location = str | os.PathLike[str]
SECTIONS = ("base", "leave_one_out", "arms", "grid", "search", "resources")
KEYS = (
    "name",
    "description",
    "plugins",
    "data",
    "test_data",
    "seeds",
    "objective",
    "folds",
    "margin",
    "quick",
    *SECTIONS,
)
BUDGET_KEYS = [each.name for each in fields(Budget)]
DEFAULT_SEEDS = "3"


def shipped_specs() -> dict[str, Path]:
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "ablations"
    folder = in_wheel if in_wheel.is_dir() else package.parents[1] / "ablations"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def spec_name(spec: Location) -> str:
    """The name under which the store knows a spec, given as a file or as that name."""
    if not os.path.isfile(spec):  # noqa: PTH113 (Path.is_file raises on over-long text)
        return os.fspath(spec)
    return _name(_sections(Path(spec))[0], Path(spec))


def spec_data(path: Path) -> list[str]:
    """The data that a spec file names. Its plugins are not run."""
    sections = _sections(path)[0]
    sections.pop("plugins", None)
    return Sections(path, sections).data()


def load_spec(
    spec: Location,
    data: Sequence[Location] = (),
    settings: Mapping[str, Any] | None = None,
    plugins: Sequence[PluginFile] = (),
) -> Spec:
    """Read a spec file or a shipped spec. The others are --data, --set and --plugin."""
    path = _find(spec)
    sections, source = _sections(path)
    pinned = _apply_options(sections, settings or {})
    reader = Sections(path, sections, plugins)
    here = reader.scope._replace(folder=Path.cwd())
    base = reader.settings(reader.node("base"), "base")
    base |= {key: values.setting(key, node, here) for key, node in pinned.items()}
    reader.places |= {("base", key): node.place for key, node in pinned.items()}
    left_out = reader.left_out()
    arms = {BASE: {}, **left_out, **reader.named_arms(taken=[BASE, *BASELINES, *left_out])}
    space, budget = reader.search()
    grid = reader.grid()
    if space and grid:
        raise sections["search"].error("`search:` takes the place of `grid:`; keep one of them")
    if space and space.keys() <= pinned.keys():
        raise sections["search"].error("--set leaves nothing to search")
    for name, changes in arms.items():
        for key in changes.keys() & grid.keys() - pinned.keys():
            place = reader.places["arms", name, key]
            raise InputError(f"{place}: arm {name!r} sets {key}, which the grid sets too")
    objective = sections.get("objective")
    return Spec(
        name=_name(sections, path),
        description=_description(sections.get("description")),
        data=[data_path(each, Path.cwd()) for each in data] or reader.data(),
        seeds=values.seeds(sections.get("seeds", Node(DEFAULT_SEEDS, ""))),
        plugins=[plugin.path for plugin in here.plugins],
        loaded=here.plugins,
        base=base,
        arms=arms,
        left_out=frozenset(left_out),
        grid={key: listed for key, listed in grid.items() if key not in pinned},
        space={key: bounds for key, bounds in space.items() if key not in pinned},
        budget=budget,
        objective=objective.text("objective").lower() if objective else None,
        test_data=reader.test_data(),
        folds=values.folds(sections.get("folds")),
        margin=values.margin(sections.get("margin")),
        resources=values.section(Resources, reader.node("resources"), "resources"),
        pinned=frozenset(pinned),
        quick=[key for key in values.capped(reader.node("quick")) if key not in pinned],
        overrides=dict(_as_text(settings or {})),
        path=str(path.resolve()),
        source=source,
        places=reader.places,
    )


def _find(spec: Location) -> Path:
    if os.path.exists(spec) and not os.path.isdir(spec):  # noqa: PTH110, PTH112
        return Path(spec)
    shipped, name = shipped_specs(), os.fspath(spec)
    if name in shipped:
        return shipped[name]
    nearest = difflib.get_close_matches(name, shipped, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"those are {', '.join(shipped)}"
    raise InputError(f"{name} is neither a file nor a shipped spec; {hint}")


def _sections(path: Path) -> tuple[dict[str, Node], str]:
    root, source = read_yaml(path)
    return values.known_entries(root, "a spec", KEYS), source


def _name(sections: dict[str, Node], path: Path) -> str:
    node = sections.get("name", Node(path.stem, str(path)))
    name = node.text("name")
    if not is_one_line(name) or len(quote(name, safe="")) > MAX_NAME:
        raise node.error("the name must be one short line of text")
    return name


def _description(node: Node | None) -> str:
    text = node.text("description").strip() if node and node.value else ""
    if node and len(text) > MAX_DESCRIPTION:
        raise node.error(f"the description may have {MAX_DESCRIPTION:,} characters at most")
    return text


def _apply_options(sections: dict[str, Node], options: Mapping[str, Any]) -> dict[str, Node]:
    """Let --set change the spec's own keys, and return the rest: the settings."""
    pinned: dict[str, Node] = {}
    for given, value in options.items():
        key, node = given.lower(), Node(str(value), f"--set {given}={value}")
        head, _, rest = key.partition(".")
        if isinstance(value, Mapping):
            pinned |= _apply_options(sections, {f"{key}.{k}": v for k, v in value.items()})
        elif key == "seed" or (key == "seeds" and set(str(value)) & set("[,")):
            listed = str(value).strip("[]() ").split(",")
            sections["seeds"] = Node(
                [Node(each.strip(), node.place) for each in listed], node.place
            )
        elif key in ("name", "seeds", "objective", "folds", "margin"):
            sections[key] = node
        elif key == "test_data":
            sections[key] = Node(data_path(str(value), Path.cwd()), node.place)
        elif head == "resources" or (head == "search" and rest in BUDGET_KEYS):
            old = sections.get(head, Node({}, node.place))
            sections[head] = Node(old.entries(head) | {rest: node}, old.place)
        else:
            pinned[key] = Node(",".join(value), node.place) if _is_names(value) else node
    return pinned


def _as_text(options: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in options.items():
        if isinstance(value, Mapping):
            yield from _as_text(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}".lower(), ",".join(value) if _is_names(value) else str(value)


def _is_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)
