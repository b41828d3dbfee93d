"""Which of a store's files nothing needs. Results and curves always stay."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path

from casa.training.key import TRAINING_DIGITS
from casa_tune.store import EMBEDDINGS, MODEL, RESUME, Store, run_path
from casa_tune.store.claims import held_keys
from casa_tune.store.ledger import ledgers
from casa_tune.store.objects import SCRATCH
from casa_tune.store.search_log import SearchLog
from casa_tune.tally import ranked_runs
from casa_tune.tracking.client import artifact_root

DRAFT_SECONDS = 3600  # a write that began this long ago was cut short

UNPLANNED = "of runs that no plan includes"
OUTDONE = "of seeds other than their arm's best"
LEFTOVER = "left over from interrupted work"


@dataclass(frozen=True)
class Waste:
    path: str | Path
    """An object of the store, or MLflow's local copy of one."""
    size: int
    reason: str


def find_waste(store: Store) -> list[Waste]:
    """Everything but what promotion, a report, a rollback or a resumed sweep could ask for."""
    sizes, plans = store.sizes("runs"), store.plans()
    planned = {key for plan in plans for key in (*plan.keys, *plan.baseline_keys)}
    results = store.results([*planned, *(path.partition("/")[0] for path in sizes)])
    needed = held_keys(store) | {v.key for ledger in ledgers(store) for v in ledger.versions}
    for cell in (cell for plan in plans for cell in plan.cells):
        kept = [run.key for run in ranked_runs(cell, results) if f"{run.key}/{MODEL}" in sizes]
        needed.update(kept[:1], (key for key in cell.keys if key not in results))
    # A run that is still to be scored needs the checkpoint of the one that it was trained as.
    awaited = {key[:TRAINING_DIGITS] for key in planned if key not in results}
    needed.update(key for key in results if key[:TRAINING_DIGITS] in awaited)
    for plan in plans:
        if plan.search and plan.searching:  # Its trials are in no cell until it ends.
            needed.update(
                key for trial in SearchLog(store, plan.search).trials for key in trial.keys
            )

    waste = []
    for path, size in sizes.items():
        key, _, name = path.partition("/")
        ended = key in results and results[key].state in ("finished", "diverged")
        if name not in (MODEL, EMBEDDINGS, RESUME) or key in needed:
            continue
        if key not in planned:
            waste.append(Waste(run_path(key, name), size, UNPLANNED))
        elif key in planned and ended and name != EMBEDDINGS:
            waste.append(Waste(run_path(key, name), size, OUTDONE if name == MODEL else LEFTOVER))

    reasons = {str(each.path): each.reason for each in waste}
    hashes = {
        listed["sha256"]: reasons.get(run_path(key, name))
        for key, result in sorted(results.items(), key=lambda item: item[0] in needed)
        for name, listed in result.files.items()
    }
    return [*waste, *_copies(store, hashes), *_drafts(store)]


def remove(store: Store, agreed: list[Waste]) -> int:
    """Remove what was agreed on and is still waste. Returns the bytes freed."""
    doomed = set(agreed) & set(find_waste(store))
    for each in doomed:
        if isinstance(each.path, Path):
            each.path.unlink(missing_ok=True)
        else:
            store.delete(each.path)
    return sum(each.size for each in doomed)


def _copies(store: Store, reasons: dict[str, str | None]) -> list[Waste]:
    """The copies of waste on MLflow's runs, known by their hashes. Models lie deeper, and stay."""
    if not any(reasons.values()):
        return []
    root = artifact_root(store)
    return [
        Waste(path, path.stat().st_size, reason)
        for name in (MODEL, EMBEDDINGS)
        for path in root.glob(f"*/*/artifacts/{name}")
        if (reason := reasons.get(hashlib.sha256(path.read_bytes()).hexdigest()))
    ]


def _drafts(store: Store) -> list[Waste]:
    found = []
    for name, size in store.sizes(SCRATCH).items() if store.is_local else ():
        try:
            age = time.time() - Path(store.uri, SCRATCH, name).stat().st_mtime
        except FileNotFoundError:  # its write has just ended
            continue
        if age > DRAFT_SECONDS:
            found.append(Waste(f"{SCRATCH}/{name}", size, LEFTOVER))
    return found
