"""How far a plan is, counted from the store. Ray's own account of a sweep cannot be trusted."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from casa.training.key import TRAINING_DIGITS
from casa_tune.store import MODEL, Store, run_path
from casa_tune.store.records import Cell, Job, Plan, Result


@dataclass(frozen=True)
class Tally:
    """A plan's runs by state. A pruned run is among those left; a failed baseline counts."""

    finished: int
    failed: int
    diverged: int
    left: int

    @property
    def exit_status(self) -> int:
        return 1 if self.failed or self.diverged or self.left else 0

    def __str__(self) -> str:
        counts = vars(self).items()
        return ", ".join(f"{n:,} {state}" for state, n in counts if n or state == "finished")


def tally(store: Store, plan: Plan) -> Tally:
    keys = plan.keys
    # A result that --retrain has not replaced does not count.
    results = store.results(keys).values()
    states = Counter(each.state for each in results if each.ended != plan.replaces.get(each.key))
    ended = states["finished"] + states["failed"] + states["diverged"]
    others = [result.state for result in store.results(plan.baseline_keys).values()]
    if plan.search:
        others += [
            each["state"] for each in plan.search.get("trials", ()) if each["key"] not in keys
        ]
    return Tally(
        finished=states["finished"],
        failed=states["failed"] + others.count("failed"),
        diverged=states["diverged"],
        left=len(keys) - ended,
    )


def is_done(store: Store, result: Result | None, restore: bool = False) -> bool:
    """Whether training again would change nothing.

    A diverged run would diverge again. A file of the wrong size was cut short, and its run is
    redone. One that is gone was freed by `casa clean`, which counts only if it is to be restored.
    """
    if result is None or not is_settled(result):
        return False
    sizes = {name: store.size(run_path(result.key, name)) for name in result.files}
    return all(
        size == result.files[name]["size"] or (size is None and not restore)
        for name, size in sizes.items()
    )


def is_settled(result: Result) -> bool:
    return result.state in ("finished", "diverged")


def unfinished(store: Store, jobs: list[Job]) -> list[Job]:
    results = store.results(job.key for job in jobs)

    def done(job: Job) -> bool:
        result = results.get(job.key)
        return not _is_replaced_by(result, job) and is_done(store, result, job.restore)

    return [job for job, skip in zip(jobs, store.map(done, jobs), strict=True) if not skip]


def _is_replaced_by(result: Result | None, job: Job) -> bool:
    return result is not None and result.ended == job.replaces


def stored_keys(store: Store) -> dict[str, list[str]]:
    """The keys that have a result, by the part that stands for their training."""
    found = defaultdict(list)
    for name in sorted(store.names("results")):
        found[name[:TRAINING_DIGITS]].append(name.removesuffix(".json"))
    return found


def _with_sources(store: Store, jobs: list[Job]) -> list[Job]:
    """Give a job the run that has done its training, or an earlier job that is about to."""
    stored = stored_keys(store) if jobs else {}
    related = store.results(
        key for job in jobs for key in stored.get(job.key[:TRAINING_DIGITS], ())
    )
    training: dict[str, str] = {}
    found = []
    for job in jobs:
        start = job.key[:TRAINING_DIGITS]
        others = [
            related[key] for key in stored.get(start, ()) if key in related and key != job.key
        ]
        ranked = [
            (store.size(run_path(each.key, MODEL)) is not None, each.ended, each.key)
            for each in others
            if is_settled(each) and job.replaces is None
        ]
        whole, _, source = max(ranked, default=(False, 0, None))
        if source is None or (job.restore and not whole):
            source = training.setdefault(start, job.key)
        found.append(job if source == job.key else replace(job, source=source))
    return sorted(found, key=lambda job: job.source is not None and job.source not in related)


def missing(store: Store, plan: Plan) -> list[Job]:
    """The jobs of a plan that are still to be done, the baselines first.

    Among them is each arm's best run, if its checkpoint was removed.
    """
    results = store.results(plan.keys)
    best = {run.key for cell in plan.cells for run in ranked_runs(cell, results)[:1]}
    best -= set(plan.reused)  # The code that could train them again is gone.
    jobs = [replace(job, restore=True) if job.key in best else job for job in plan.jobs()]
    return _with_sources(store, unfinished(store, jobs))


def record(store: Store, job: Job, result: Result, files: Mapping[str, bytes]) -> Result:
    """Store how a job ended, but never in place of a whole result that is there already."""
    earlier = store.result(job.key)
    if _is_replaced_by(earlier, job) and result.state == "finished":
        return store.save_result(result, files, replacing=True)
    if earlier and is_done(store, earlier, job.restore and result.state == "finished"):
        return earlier if result.state == "finished" else result
    return store.save_result(result, files)


def ranked_runs(cell: Cell, results: Mapping[str, Result]) -> list[Result]:
    """The cell's finished runs, the best by validation first."""
    scored = [
        (cell.scale.loss(score), index)
        for index, key in enumerate(cell.keys)
        if key in results and (score := results[key].score) is not None
    ]
    return [results[cell.keys[index]] for _, index in sorted(scored)]
