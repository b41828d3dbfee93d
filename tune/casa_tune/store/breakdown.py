"""A run's scores in parts: without each group of subjects, and for each test recording.

Every report reads the first, so it stands in the result, packed. The second is a file of the run.
"""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from casa_tune.store import Store
from casa_tune.store.records import Result

if TYPE_CHECKING:
    from casa.metrics.scoring import Scored

RECORDINGS = "recordings.json"
_PACKED = "<f4"


def left_out_of(scored: Scored) -> dict[str, Any]:
    """One split's entry in `Result.left_out`."""
    groups, scores = scored.groups, scored.scores
    changes = [values - scores[name] for name, values in scored.left_out.items()]
    return {
        "unit": groups.unit,
        "count": groups.count,
        "subjects": len({each.subject for each in scored.recordings if each.subject}),
        "groups": groups.names,
        "sizes": np.bincount(groups.index).tolist(),
        "metrics": list(scored.left_out),
        "changes": base64.b64encode(np.array(changes, _PACKED).tobytes()).decode(),
    }


def changes_in(entries: Sequence[dict[str, Any]]) -> np.ndarray:
    """How far each score moves without each group [entries, metrics, groups], for like entries."""
    content = b"".join(base64.b64decode(entry["changes"]) for entry in entries)
    shape = len(entries), len(entries[0]["metrics"]), len(entries[0]["groups"])
    return np.frombuffer(content, _PACKED).reshape(shape).astype(float)


def recordings_file(scored: Scored, event_names: Sequence[str]) -> bytes:
    document = {
        "recordings": [each.name for each in scored.recordings],
        "subjects": [each.subject for each in scored.recordings],
        "metrics": {name: _listed(values) for name, values in scored.by_recording.items()},
        "event_names": event_names,
        "by_event": {name: [*map(_listed, values)] for name, values in scored.by_event.items()},
    }
    return json.dumps(document, separators=(",", ":")).encode()


def by_recording(store: Store, result: Result) -> dict[str, Any] | None:
    """What `recordings_file` wrote for a run. None for one that was stored before there was any."""
    if RECORDINGS not in result.files:
        return None
    return json.loads(store.file(result.key, RECORDINGS))


def _listed(values: np.ndarray) -> list[float | None]:
    return [float(f"{value:.7g}") if math.isfinite(value) else None for value in values.tolist()]
