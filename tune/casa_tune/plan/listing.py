"""What `casa run --dry-run` prints."""

from collections import Counter

from casa_tune.console.messages import count
from casa_tune.store import Store
from casa_tune.store.records import Plan
from casa_tune.store.search_log import SearchLog
from casa_tune.tally import missing


def list_runs(store: Store, plan: Plan) -> str:
    """A line for each run of each arm, with its key and state, then the totals."""
    jobs = [job for job in plan.jobs() if not job.baseline]
    results = store.results(plan.keys)
    left = {job.key: job for job in missing(store, plan) if not job.baseline}
    scored = sum(job.source is not None for job in left.values())
    lines, first = [], dict[str, str]()
    for cell in plan.cells:
        for seed, key in zip(plan.seeds, cell.keys, strict=True):
            state = results[key].state if key in results else None
            if key in left and left[key].source:
                shown = "to score"
            elif key in left and left[key].replaces:
                shown = "to train again"
            elif key in left:
                shown = f"to train ({state})" if state in ("failed", "pruned") else "to train"
            else:
                shown = "done" if state == "finished" else str(state)
            twin = first.setdefault(key, cell.arm)
            note = "" if twin == cell.arm else f" (the same run as {twin})"
            lines.append(f"{key}  {shown:<17}  {plan.run_label(cell, seed)}{note}")
    size = count(len(jobs), "quick run" if plan.quick else "run")
    totals = f"{len(jobs) - len(left):,} done, {len(left) - scored:,} to train"
    lines.append(f"{plan.name}: {size}, {totals}" + f", {scored:,} to score" * bool(scored))
    if plan.folds:
        lines.append(
            f"and at the end the best arm on the ordinary split, {count(len(plan.seeds), 'seed')}"
        )
    if plan.search:
        lines.append(_search_line(SearchLog(store, plan.search), len(plan.seeds)))
    return "\n".join(lines)


def _search_line(log: SearchLog, seeds: int) -> str:
    budget = log.budget
    limits = [f"{budget[unit]:g} {unit}" for unit in ("trials", "minutes") if budget[unit]]
    states = Counter(trial.state for trial in log.trials)
    stored = ", ".join(f"{number} {state}" for state, number in sorted(states.items())) or "none"
    return (
        f"and a search over {', '.join(log.space)} for {' or '.join(limits)} (so far {stored}), "
        f"then its best {budget['finalists']} over {count(seeds, 'seed')}"
    )
