"""What a report says of the devices that trained its runs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from casa_tune.console.messages import count
from casa_tune.store.records import Cell, Plan, Result


def described(entry: Mapping[str, str]) -> str:
    """One entry of a result's `info["hardware"]`."""
    how = "" if entry["device"] == "CPU" else f", {entry['step']}"
    why = f" (the fast step failed its check: {entry['fault']})" if "fault" in entry else ""
    return _arithmetic(entry) + how + why


def hardware_notes(plans: Sequence[Plan], results: Mapping[str, Result]) -> Iterator[str]:
    used = {key: result.info.get("hardware", ()) for key, result in results.items()}
    faults = Counter(
        fault
        for entries in used.values()
        for fault in {(each["device"], each["fault"]) for each in entries if "fault" in each}
    )
    for (device, fault), runs in sorted(faults.items()):
        yield (
            f"{count(runs, 'run')} trained eagerly, which is slower, because the fast step failed "
            f"its check on {device} ({fault}). `casa doctor` checks it again."
        )
    kinds = {key: set(map(_arithmetic, entries)) for key, entries in used.items() if entries}
    arms: dict[str, None] = {}
    mixed: set[str] = set()
    for cell, reference in _compared(plans):
        for pair in zip(cell.keys, reference.keys, strict=False):
            if len(both := set().union(*(kinds.get(key, ()) for key in pair))) > 1:
                arms[cell.arm], mixed = None, mixed | both
    if arms:
        yield (
            f"Runs on different devices or precisions ({'; '.join(sorted(mixed))}) are paired "
            f"in: {', '.join(arms)}. That is part of those differences."
        )
    elif len(every := set().union(*kinds.values())) > 1:
        yield f"The runs had different devices or precisions: {'; '.join(sorted(every))}."


def _arithmetic(entry: Mapping[str, str]) -> str:
    return f"{entry['device']} in {entry['precision']}"


def _compared(plans: Sequence[Plan]) -> Iterator[tuple[Cell, Cell]]:
    for plan in plans:
        cells = {(cell.target, cell.fold, cell.arm): cell for cell in plan.cells}
        for cell in plan.cells:
            if reference := cells.get((cell.target, cell.fold, cell.reference or "")):
                yield cell, reference
