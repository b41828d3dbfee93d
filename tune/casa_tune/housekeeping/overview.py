"""What `casa list` shows."""

from typing import Any

from casa_tune.store import Store
from casa_tune.store.claims import held_keys
from casa_tune.store.ledger import Version, ledgers
from casa_tune.store.precedence import foremost
from casa_tune.store.records import Plan
from casa_tune.tally import tally


def overview(store: Store) -> list[dict[str, Any]]:
    """Each plan with its progress and its promoted models, the last one run first."""
    held, promoted = held_keys(store), ledgers(store, skip_damaged=True)
    plans, specs = store.plans(skip_damaged=True), []
    names = {plan.name for plan in plans}
    meant = {foremost([plan for plan in plans if plan.name == name]).handle for name in names}
    for plan in plans:
        counts = tally(store, plan)
        if plan.searching or counts.left:
            own = {*plan.keys, (plan.search or {}).get("id")}
            state = "running" if held & own else "unfinished"
        else:
            state = "failed" if counts.failed else "finished"
        models = [
            f"{ledger.name}@{alias}"
            for ledger in promoted
            for alias in ledger.aliases
            if (holder := ledger.holder(alias)) and _came_from(holder, plan)
        ]
        specs.append(
            {
                "name": plan.name,
                "plan": plan.handle,
                "default": plan.handle in meant,
                "state": state,
                "runs": len(plan.keys),
                **vars(counts),
                "datasets": list(dict.fromkeys(cell.dataset for cell in plan.cells)),
                "data": plan.data,
                "file": plan.path or None,
                "overrides": plan.overrides,
                "quick": plan.quick,
                "search": plan.search is not None,
                "created": plan.created,
                "models": models,
            }
        )
    return specs


def _came_from(version: Version, plan: Plan) -> bool:
    return version.plan == plan.handle or (
        not version.plan and version.spec == plan.name and version.key in plan.keys
    )
