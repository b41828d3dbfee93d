"""What `casa list` shows."""

from typing import Any

from casa_tune.store import Store
from casa_tune.store.claims import held_keys
from casa_tune.store.ledger import ledgers
from casa_tune.tally import tally


def overview(store: Store) -> list[dict[str, Any]]:
    """Each spec with its progress and its promoted models, the last one run first."""
    held, promoted = held_keys(store), ledgers(store)
    specs = []
    for plan in sorted(store.plans(), key=lambda plan: -plan.created):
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
            if (holder := ledger.holder(alias)) and holder.spec == plan.name
        ]
        specs.append(
            {
                "name": plan.name,
                "state": state,
                "runs": len(plan.keys),
                **vars(counts),
                "datasets": list(dict.fromkeys(cell.dataset for cell in plan.cells)),
                "quick": plan.quick,
                "search": plan.search is not None,
                "created": plan.created,
                "models": models,
            }
        )
    return specs
