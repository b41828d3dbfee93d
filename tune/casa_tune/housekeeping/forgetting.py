"""What `casa delete` does."""

from contextlib import suppress

from casa.errors import InputError
from casa_tune.plan.lookup import locate, store_of
from casa_tune.plan.origin import origin
from casa_tune.store.claims import held_keys
from casa_tune.store.records import Plan


def forget(spec: str, location: str | None) -> str:
    """Remove the plan that a report of `spec` would show, and say which that was."""
    store = store_of(spec, location)
    plan: Plan | None = None
    if spec in store.plan_handles():
        with suppress(InputError):  # A damaged plan can be forgotten too.
            plan = store.plan(spec)
    else:
        plan = locate(spec, store)[1]
    if plan and held_keys(store) & {*plan.keys, (plan.search or {}).get("id")}:
        raise InputError(f"runs of {plan.handle} are in training: stop its `casa run` first")
    store.delete_plan(plan.handle if plan else spec)
    which = f"{plan.handle} ({origin(plan)})" if plan else spec
    return f"Forgot {which}.\nIts results stay. `casa clean` frees what only it needed."
