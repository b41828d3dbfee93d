"""C3D: its markers, or else the segments of a markerless system, and its events."""

import re
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from casa.data.dataset import Recording, distinct
from casa.data.problems import NoMotion
from casa.data.readers.c3d_file import C3dFile
from casa.data.readers.clock import Event, event_at
from casa.data.readers.detections import first_frame_note
from casa.data.readers.markers import labelled
from casa.data.readers.units import in_metres
from casa.errors import InputError

_MODEL_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")
_OUTPUT_NAME = re.compile(r"[a-z](Angles|Force|Moment|Power|GRF)$")
_SEGMENT = re.compile(r"_4X4$", re.IGNORECASE)


def read_c3d(path: Path) -> tuple[Recording, list[Event]]:
    file = C3dFile(path)
    unit, rate = "".join(file.texts("POINT:UNITS")[:1]), file.rate
    labels = (file.texts("POINT:LABELS") + [""] * file.points)[: file.points]
    # Angles and forces are stored as points, but are no positions.
    outputs = {label for kind in _MODEL_OUTPUTS for label in file.texts(f"POINT:{kind}")} - {""}
    markers = [
        at for at, name in enumerate(labels) if not (name in outputs or _OUTPUT_NAME.search(name))
    ]
    first, notes = file.first_frame, first_frame_note(file.first_frame)
    if markers:
        named, left_out = labelled([labels[at] for at in markers])
        kept, notes = [markers[at] for at in named], notes + left_out
        positions = file.markers(kept)
    elif file.number("ROTATION:USED"):
        origins, ratio = file.segments()
        labels = [_SEGMENT.sub("", name) for name in file.texts("ROTATION:LABELS")]
        if len(labels) != origins.shape[1]:
            raise InputError(f"{len(labels)} names for {origins.shape[1]} segments")
        kept = [at for at, name in enumerate(labels) if name != "worldbody"]
        positions, unit = origins[:, kept], unit or "mm"
        first, rate = max(first - 1, 0) * ratio + 1, rate * ratio
    else:
        raise NoMotion("it holds no markers")
    joints = distinct([labels[at] for at in kept])
    fps = round(rate, 3) or None
    recording = Recording(path.stem, in_metres(positions, unit), joints, fps, notes=tuple(notes))
    return recording, _events(file, rate, first) if fps else []


def _events(file: C3dFile, rate: float, first: int) -> list[Event]:
    minutes_and_seconds = file.numbers("EVENT:TIMES")
    times = minutes_and_seconds[: len(minutes_and_seconds) // 2 * 2].reshape(-1, 2) @ (60, 1)
    used = int(file.number("EVENT:USED")) if len(file.numbers("EVENT:USED")) else len(times)
    texts = (
        chain(file.texts(f"EVENT:{n}"), repeat("")) for n in ("LABELS", "CONTEXTS", "SUBJECTS")
    )
    events = list(zip(times[:used].tolist(), *texts, strict=False)) or file.header_events()
    return [event_at(at * rate, first, *words) for at, *words in events if np.isfinite(at * rate)]
