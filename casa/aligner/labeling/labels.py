"""What labelling gives, and the sheet that holds it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from casa.data.dataset import Dataset, Recording
from casa.data.table import to_csv
from casa.errors import InputError


class Finding(NamedTuple):
    """One occurrence of an event, or one step with both its ends included."""

    name: str
    start: int
    end: int
    confidence: float


@dataclass(frozen=True)
class Label:
    recording: Recording
    source: str
    """One of "given", "model", "given and model", or "none" where nothing was found."""
    confidence: float
    """From 0 to 1. It ranks recordings for checking, and is no probability."""
    check: str = ""
    """The least certain of what was carried."""
    findings: Sequence[Finding] = ()
    """The marks or the steps, in time order."""
    events: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """For events that happen once: their frames, with the given ones kept, or -1."""

    @classmethod
    def of(cls, recording: Recording, findings: Sequence[Finding], given: bool) -> "Label":
        if not findings:
            return cls(recording, "none", 0.0)
        findings = sorted(findings, key=lambda finding: finding.start)
        if given:
            return cls(recording, "given", 1.0, "", findings)
        weakest = min(findings, key=lambda finding: finding.confidence)
        confidence = float(np.mean([finding.confidence for finding in findings]))
        check = f"{weakest.name}, frame {weakest.start}"
        return cls(recording, "model", confidence, check, findings)


def layout_for(dataset: Dataset) -> tuple[str, tuple[str, ...]]:
    """The field of the recordings that is carried, and the names of its labels."""
    for kind, names in (("marks", dataset.mark_names), ("events", dataset.event_names)):
        if names and any(getattr(r, kind) is not None for r in dataset.recordings):
            return kind, names
    if highest := [r.phases.max() for r in dataset.recordings if r.phases is not None]:
        numbers = range(len(dataset.phase_names), max(highest) + 1)
        return "phases", (*dataset.phase_names, *(f"phase_{number}" for number in numbers))
    raise InputError(
        f"{dataset.name} has no labelled recording: mark the events of at least one in events.csv, "
        "with a column recording and a column for each event. For events that recur, use the "
        "columns recording, event and frame; for steps, recording, step, start and end"
    )


def labels_csv(labels: Sequence[Label], dataset: Dataset) -> str:
    """The layout of the dataset's events.csv, so that a checked copy can take its place."""
    details = [
        detail
        for detail in ("subject", "action", "split", "fps")
        if any(getattr(one.recording, detail) for one in labels)
    ]
    kind, names = layout_for(dataset)
    columns = {
        "events": [*names, "confidence", "check"],
        "marks": ["event", "frame", *["time"] * dataset.labelled_in_seconds, "confidence"],
        "phases": ["step", "start", "end", "confidence"],
    }[kind]
    rows: list[list[object]] = [["recording", *details, *columns, "source"]]
    for one in labels:
        described = [one.recording.name, *(getattr(one.recording, each) for each in details)]
        own = [_wide_row(one)] if kind == "events" else _listed_rows(one, columns)
        rows += [[*described, *cells, one.source] for cells in own]
    return to_csv(rows)


def _wide_row(label: Label) -> list[object]:
    frames = (frame if frame >= 0 else None for frame in label.events.tolist())
    return [*frames, round(label.confidence, 3), label.check]


def _listed_rows(label: Label, columns: Sequence[str]) -> Iterator[list[object]]:
    fps = label.recording.fps
    for name, start, end, confidence in label.findings:
        cells = {
            "frame": start,
            "time": round(start / fps, 4) if fps else None,
            "start": start,
            "end": end,
            "confidence": round(confidence, 3),
        }
        yield [name, *(cells[column] for column in columns[1:])]
