"""The recordings that a model does worst on, for `casa evaluate`."""

from collections.abc import Iterator, Mapping

import numpy as np

from casa.data.dataset import Dataset
from casa.metrics import Scale
from casa.metrics.scoring import Scored
from casa.plots.pairing import phase_name
from casa_tune.reporting.failures import BY_PHASE
from casa_tune.reporting.text import plain

LISTED = 5


def worst_recordings(
    scored: Scored, metric: str, scales: Mapping[str, Scale], dataset: Dataset
) -> Iterator[str]:
    """A heading, and a line for each with its subject and its worst event or phase."""
    values, scale = scored.by_recording.get(metric, np.empty(0)), scales[metric]
    known = np.flatnonzero(np.isfinite(values)).tolist()
    worst = sorted(known, key=lambda index: -scale.loss(values[index]))[:LISTED]
    if worst:
        yield f"\nThe {len(worst)} worst of {len(known)} recordings, by {metric}:"
    parts = scored.by_event.get(metric)
    for index in worst:
        recording = scored.recordings[index]
        subject = f" ({recording.subject})" if recording.subject else ""
        line = f"{values[index]:10.3f}  {recording.name}{subject}"
        if parts is not None:
            part = int(np.nanargmax(scale.loss(1) * parts[index]))
            events = dict(enumerate(dataset.event_names))
            name = phase_name(dataset, part) if metric == BY_PHASE else events.get(part)
            line += f", most of all at {name or f'event {part + 1}'}: {parts[index, part]:.3f}"
        yield plain(line)
