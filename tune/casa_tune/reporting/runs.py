"""Every run's scores as one flat table, for an analysis of one's own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from casa.errors import InputError
from casa_tune.console.messages import count, say
from casa_tune.plan.lookup import Location, locate
from casa_tune.reporting.text import plain
from casa_tune.store import Store
from casa_tune.store.breakdown import by_recording
from casa_tune.store.records import Cell, Plan, Result

if TYPE_CHECKING:
    import pandas as pd

BY = ("run", "recording")
Run = tuple[Cell, str, int | None, str]  # the cell, the arm, the seed, the key


def results(spec: Location, by: str = "run", store: Store | Location | None = None) -> pd.DataFrame:
    """A row for each finished run of `spec`; `by="recording"`, for each test recording too."""
    import pandas as pd

    header, rows = flat_table(*locate(spec, store), by)
    scores = {name: float for name in header if name.startswith(("test/", "val/"))}
    return pd.DataFrame(rows, columns=header).astype(scores | {"seed": "Int64", "fold": "Int64"})


def flat_table(store: Store, plan: Plan, by: str) -> tuple[list[str], list[list[Any]]]:
    if by not in BY:
        raise InputError(f"results are by {' or by '.join(BY)}, not by {by!r}")
    stored = store.results([*plan.keys, *plan.baseline_keys])
    finished = {key: result for key, result in stored.items() if result.state == "finished"}
    runs = [run for run in _runs(plan) if run[-1] in finished]
    varied = list(dict.fromkeys(name for cell in plan.compared for name in cell.changes))
    metrics = list(dict.fromkeys(name for result in finished.values() for name in result.val))
    details = _details(store, list(finished.values())) if by == "recording" else {}

    header = ["dataset", "action", "arm", "seed", "fold", "key"]
    header += ["recording", "subject"] if by == "recording" else []
    header += [*varied, *(f"{split}/{name}" for split in ("test", "val") for name in metrics)]
    rows = []
    for cell, arm, seed, key in runs:
        result = finished[key]
        lead = [cell.dataset, cell.action, arm, seed, cell.fold, key]
        settings = [None if seed is None else _setting(name, cell, result) for name in varied]
        val = [*map(result.val.get, metrics)]
        if by == "run":
            rows.append([*lead, *settings, *map(result.test.get, metrics), *val])
        elif own := details[key]:
            columns = [
                own["metrics"].get(name, [None] * len(own["recordings"])) for name in metrics
            ]
            for name, subject, *test in zip(
                own["recordings"], own["subjects"], *columns, strict=True
            ):
                rows.append([*lead, name, subject, *settings, *test, *val])
    return header, rows


def _runs(plan: Plan) -> Iterator[Run]:
    """The arms' runs, then the baselines, under the names that they have in the report."""
    for cell in plan.compared:
        yield from ((cell, cell.arm, *run) for run in zip(plan.seeds, cell.keys, strict=True))
    seen: dict[tuple[Any, ...], set[str]] = {}
    for cell in plan.compared:
        for name, key in cell.baselines.items():
            keys = seen.setdefault((cell.target, cell.fold, name), set())
            if key not in keys:
                yield cell, f"{name} (as in {cell.arm})" if keys else name, None, key
                keys.add(key)


def _setting(name: str, cell: Cell, result: Result) -> Any:
    """What the spec gave, or else the default that the run used."""
    value = cell.settings.get(name, result.config.get(name))
    return plain(value) if isinstance(value, list) else value


def _details(store: Store, finished: list[Result]) -> dict[str, dict[str, Any] | None]:
    found = store.map(lambda result: by_recording(store, result), finished)
    details = {result.key: each for result, each in zip(finished, found, strict=True)}
    if older := sum(each is None for each in details.values()):
        lack = "stored without scores by recording; `casa run SPEC --reuse` adds them"
        if older == len(details):
            raise InputError(f"these results were {lack}")
        say(f"Left out: {count(older, 'result')} {lack}.")
    return details
