"""Which of several plans a name or a file stands for."""

from collections.abc import Sequence

from casa_tune.store.records import Plan


def foremost(plans: Sequence[Plan]) -> Plan:
    """The latest plan, unless it is only a look at an earlier, fuller one."""
    latest_first = sorted(plans, key=lambda plan: -plan.created)
    chosen = latest_first[0]
    while fuller := next((each for each in latest_first if _is_look_at(chosen, each)), None):
        chosen = fuller
    return chosen


def by_precedence(plans: Sequence[Plan]) -> list[Plan]:
    left, ordered = list(plans), []
    while left:
        ordered.append(foremost(left))
        left = [plan for plan in left if plan is not ordered[-1]]
    return ordered


def _is_look_at(look: Plan, sweep: Plan) -> bool:
    if {cell.digest for cell in look.cells} != {cell.digest for cell in sweep.cells}:
        return False
    if look.quick != sweep.quick:
        return look.quick
    # Other arms with fewer seeds are a new experiment, unless the command line cut the seeds.
    cut = bool(look.overrides.keys() & {"seed", "seeds"})
    same_arms = [cell.settings for cell in look.cells] == [cell.settings for cell in sweep.cells]
    return len(look.seeds) < len(sweep.seeds) and (cut or same_arms)
