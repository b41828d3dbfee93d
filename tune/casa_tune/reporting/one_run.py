"""What `casa show` prints of one run."""

import difflib
import re
import textwrap
from collections.abc import Iterator

from casa.errors import InputError
from casa_tune.console.messages import duration
from casa_tune.plan import show
from casa_tune.reporting.hardware import described
from casa_tune.reporting.text import plain
from casa_tune.store import LOG, Store, run_path
from casa_tune.store.records import Job, Plan, Result
from casa_tune.store.search_log import SearchLog
from casa_tune.trial.repeat import repeat_command

CURVE_ROWS, LOG_LINES = 12, 40


def jobs_of(store: Store, plan: Plan) -> list[Job]:
    trials = SearchLog(store, plan.search).trials if plan.search else []
    return [*plan.jobs(), *(trial.job(plan) for trial in trials)]


def by_key(store: Store, key: str) -> tuple[Job, Plan | None] | None:
    """The run with this key, or with the only one that begins so."""
    if not re.fullmatch(r"[0-9a-f]{6,24}", key) or key in store.plan_names():
        return None
    plans = reversed(store.plans(skip_damaged=True))
    found: dict[str, tuple[Job, Plan | None]] = {
        job.key: (job, plan)
        for plan in plans
        for job in jobs_of(store, plan)
        if job.key.startswith(key)
    }
    if not found and (result := store.result(key)):
        about = {name: getattr(result, name) for name in ("key", "digest", "objective", "plugins")}
        initial = result.inputs.get("init")
        return Job(label="a run of no plan", settings=result.config, initial=initial, **about), None
    if len(found) != 1:
        cause = f"could be {' or '.join(list(found)[:5])}" if found else f"is no run in {store.uri}"
        raise InputError(f"{key} {cause}; `casa run SPEC --dry-run` lists a spec's keys")
    return found.popitem()[1]


def by_arm(store: Store, plan: Plan, arm: str | None, seed: int | None) -> Job:
    """Among the runs that fit: the first that failed or diverged, or else the first."""
    if seed is not None and seed not in plan.seeds:
        raise InputError(
            f"{plan.name} has no seed {seed}: it has {', '.join(map(str, plan.seeds))}"
        )
    named = [
        (key, (cell.arm, plan.label(cell)))
        for cell in plan.cells
        for own, key in zip(plan.seeds, cell.keys, strict=True)
        if seed in (None, own)
    ]
    jobs = {job.key: job for job in reversed(jobs_of(store, plan))}
    if plan.search and seed in (None, plan.seeds[0]):
        named += [
            (trial.key, (trial.name, trial.name)) for trial in SearchLog(store, plan.search).trials
        ]
    named += [(key, (name, name)) for cell in plan.cells for name, key in cell.baselines.items()]
    keys = [key for key, names in named if arm is None or arm in names]
    if not keys:
        nearest = difflib.get_close_matches(arm or "", {names[0] for _, names in named}, 8, 0)
        raise InputError(
            f"there is no arm {arm!r}. The nearest names are: {'; '.join(map(plain, nearest))}"
        )
    results = store.results(keys)
    wrong = (key for key in keys if key in results and results[key].error)
    return jobs[next(wrong, keys[0])]


def as_text(store: Store, job: Job, plan: Plan | None) -> str:
    result = store.result(job.key)
    log = (store.read(run_path(job.key, LOG)) or b"").decode().splitlines()[-LOG_LINES:]
    settings = job.settings | (result.config if result else {})
    parts = {
        f"{plain(job.label)}: {result.state if result else 'not finished'}": _facts(
            job, plan, result
        ),
        "Settings": _wrapped(f"{key}={show(value)}" for key, value in settings.items()),
        "Scores": _scores(result) if result else [],
        "Curve": _curve(store.history(job.key)),
        "Log": log,
        "Traceback": (result.traceback or result.error or "").splitlines() if result else [],
    }
    lines = []
    for title, body in parts.items():
        if body := [f"  {plain(line)}" for line in body]:
            lines += [title, *body, ""]
    data = plan.data[0] if plan and len(plan.data) == 1 else "PATH"
    return "\n".join(
        [
            *lines,
            "To repeat it without Ray:",
            f"  {plain(repeat_command(store, job, result, data))}",
        ]
    )


def _facts(job: Job, plan: Plan | None, result: Result | None) -> Iterator[str]:
    facts = {"key": job.key, "plan": plan and plan.handle, "objective": job.objective}
    facts["plugins"] = ", ".join(ref["path"] for ref in job.plugins)
    if result:
        device = "; then ".join(map(described, result.info.get("hardware", ())))
        facts |= {
            "steps": f"{result.steps:,} in {duration(result.seconds)}",
            "checkpoint": f"of step {result.info['step']}" if "step" in result.info else None,
            "trained as": result.source,
            "device": device or "not recorded",
            "code": result.code,
        }
    return (f"{name:12}{value}" for name, value in facts.items() if value)


def _wrapped(words: Iterator[str]) -> list[str]:
    return textwrap.wrap("  ".join(words), 96, break_long_words=False, break_on_hyphens=False)


def _scores(result: Result) -> Iterator[str]:
    if result.val:
        yield f"{'':26}{'validation':>10}{'test':>10}"
    for name, value in result.val.items():
        yield f"{name:26}{_number(value):>10}{_number(result.test.get(name)):>10}"


def _curve(history: list[dict[str, float]]) -> Iterator[str]:
    """Every validation, up to a limit, and evenly spaced steps between."""
    name = next((key for entry in history for key in entry if key.startswith("val/")), "")
    validated = [entry for entry in history if name in entry]
    shown = [e for own in (validated, history) for e in own[:: -max(1, len(own) // CURVE_ROWS)]]
    if history:
        yield f"{'step':>8}{'loss':>10}  {name}"
    for step, entry in sorted({entry["step"]: entry for entry in shown}.items()):
        score = _number(entry[name]) if name in entry else ""
        yield f"{step:>8}{_number(entry['loss']):>10}  {score}"


def _number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.4g}"
