"""What tells a plan from others of its name: its data, its recipe and its options."""

import shlex
import time

from casa.config import DEFAULT_RECIPE
from casa_tune.store.records import Plan


def recipes(plan: Plan) -> list[str]:
    return list(dict.fromkeys(cell.settings.get("recipe", DEFAULT_RECIPE) for cell in plan.cells))


def options(plan: Plan) -> str:
    """What the command line changed, besides the data."""
    words = [word for pair in plan.overrides.items() for word in ("--set", "=".join(pair))]
    return shlex.join(words + ["--quick"] * plan.quick)


def origin(plan: Plan) -> str:
    data = ", ".join(plan.data or dict.fromkeys(cell.dataset for cell in plan.cells))
    overrides = options(plan) or ("none" if plan.fingerprint else "not recorded")
    return f"data {data}; recipe {', '.join(recipes(plan))}; overrides {overrides}"


def last_run(plan: Plan) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(plan.created))
