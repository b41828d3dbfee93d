"""From what a user types (a spec file, a name or NAME@ID) to one plan in one store."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from casa.config.plugins import read_plugins
from casa.errors import InputError
from casa_tune.console.messages import count, say
from casa_tune.plan.origin import last_run, origin
from casa_tune.spec import BUDGET_KEYS, load_spec, spec_data, spec_name
from casa_tune.spec.nodes import read_yaml
from casa_tune.spec.writing import fingerprint
from casa_tune.store import Store, open_store
from casa_tune.store.precedence import foremost
from casa_tune.store.records import Plan
from casa_tune.store.submissions import store_for

Location = str | os.PathLike[str]
MOST_NAMED = 5
EFFORT = ("seed", "seeds", *(f"search.{key}" for key in BUDGET_KEYS))
"""Overrides that change how much of an experiment is run, and not which experiment it is."""


def locate(spec: Location, store: Store | Location | None) -> tuple[Store, Plan]:
    """The plan that `spec` stands for, and its store. The other candidates are named on stderr."""
    opened = store_of(spec, store)
    if os.path.isfile(spec):  # noqa: PTH113 (Path.is_file raises on over-long text)
        plan, others = _of_file(opened, Path(spec))
    else:
        plan = opened.plan(os.fspath(spec))
        others = opened.plans(plan.name) if os.fspath(spec) == plan.name else []
    if others := [each for each in others if each.id != plan.id]:
        say(f"Using {plan.handle}. To use another, give its name:\n{listed(others)}")
    for path in _edited_plugins(plan):
        say(f"{path} has changed since {plan.handle} was run. Its results are of the earlier code.")
    return opened, plan


def _edited_plugins(plan: Plan) -> Iterator[str]:
    for ref in plan.plugins:
        with suppress(InputError, SyntaxError):
            if read_plugins(ref["path"])[0].sha256 != ref["sha256"]:
                yield ref["path"]


def store_of(spec: Location, store: Store | Location | None) -> Store:
    return open_store(store or store_for(None, spec_name(spec)))


def listed(plans: list[Plan]) -> str:
    lines = [
        f"  {plan.handle}  {last_run(plan)}; {count(len(plan.seeds), 'seed')}; {origin(plan)}"
        for plan in plans[:MOST_NAMED]
    ]
    more = [f"  and {len(plans) - MOST_NAMED} more, which `casa list` shows"]
    return "\n".join(lines + more * (len(plans) > MOST_NAMED))


def _of_file(store: Store, file: Path) -> tuple[Plan, list[Plan]]:
    """The file's plan, and all the plans of its name or its path."""
    name, text, path = spec_name(file), read_yaml(file)[1], str(file.resolve())
    asked, data, parsed = None, [], None
    namesakes = store.plans(name)
    # Reading the file would run its plugins, which a plan made from this very text spares.
    as_is = [
        p for p in namesakes if p.plugins and (p.path, p.text, p.overrides) == (path, text, {})
    ]
    with suppress(InputError):  # It may need --data, or its data may be gone.
        if known := [plan for plan in as_is if _real(plan.data) == _real(spec_data(file))]:
            asked, data = known[0].fingerprint, known[0].data
        elif not as_is:
            parsed = load_spec(file)
            asked, data = fingerprint(parsed), parsed.data
    from_here = [plan for plan in namesakes if plan.path == path] or [
        plan for plan in store.plans(skip_damaged=True) if plan.path == path
    ]
    related = {plan.handle: plan for plan in (*from_here, *namesakes)}.values()
    unchanged = [plan for plan in from_here if plan.text == text]
    same = [plan for plan in namesakes if plan.fingerprint == asked]
    same += [plan for plan in unchanged if _only_effort_differs(plan, data)]
    older = [plan for plan in namesakes if _is_older_plan_of(plan, text, data)]
    same += [plan for plan in older if _real(plan.data) == _real(data)]

    if candidates := same or unchanged + older:
        plan = foremost(candidates)
    elif from_here:
        plan = foremost(from_here)
        say(f"{file} has changed since it was run. This is {plan.handle}, as it was then.")
    else:
        hint = f". Other specs of that name were run:\n{listed(namesakes)}" if namesakes else ""
        raise InputError(f"{file} was not run in the store {store.uri}: use `casa run`{hint}")
    if parsed and plan.fingerprint == asked:  # A description is often written after the runs.
        plan = replace(plan, description=parsed.description)
    return plan, sorted(related, key=lambda each: -each.created)


def _only_effort_differs(plan: Plan, data: list[str]) -> bool:
    return _real(plan.data) == _real(data) and all(
        key in EFFORT or key.startswith("resources.") for key in plan.overrides
    )


def _is_older_plan_of(plan: Plan, text: str, data: list[str]) -> bool:
    """Up to 0.2.0 a plan kept its file's text, but not its path.

    Other data came from --data, unless it has the same file names: that is another folder's spec.
    """
    if plan.fingerprint or plan.source != text:
        return False
    names, own_names = ([Path(each).name for each in paths] for paths in (plan.data, data))
    return _real(plan.data) == _real(data) or names != own_names


def _real(paths: list[str]) -> list[str]:
    return [os.path.realpath(path) for path in paths]
