"""Metrics over pairs of recordings. Each pair is scored in both directions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from casa.metrics import crops
from casa.metrics.labels import events_of, has_pair, has_pair_with_events
from casa.metrics.registry import register
from casa.metrics.sampling import pairs
from casa.metrics.terms import Terms

if TYPE_CHECKING:
    from casa.metrics.embedded import Embedded

Carrier = Callable[[int, int, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From recordings a and b and frames of each, to where a's fall in b and b's in a."""


@register(
    "event_error",
    "error of events carried along the DTW path, in % of the action's span",
    has_pair_with_events,
    order=10,
    lower_is_better=True,
)
def event_error(train: Embedded, held_out: Embedded) -> Terms | None:
    from casa.align.warp import carry

    def along_path(
        a: int, b: int, in_a: np.ndarray, in_b: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        path, _ = held_out.points[a].warp(held_out.points[b])
        return carry(path, in_a), carry(path[:, ::-1], in_b)

    return _event_errors(held_out, along_path)


@register(
    "event_error_nearest",
    "error of events carried by nearest neighbour, in % of the action's span",
    has_pair_with_events,
    order=11,
    lower_is_better=True,
)
def event_error_nearest(train: Embedded, held_out: Embedded) -> Terms | None:
    def to_nearest(
        a: int, b: int, in_a: np.ndarray, in_b: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        first, second = held_out.points[a], held_out.points[b]
        return (
            (first.rows[in_a] @ second.columns).argmin(axis=1),
            (second.rows[in_b] @ first.columns).argmin(axis=1),
        )

    return _event_errors(held_out, to_nearest)


@register(
    "cycle_error",
    "error of a round trip from a warped crop through another recording, in %",
    has_pair,
    order=20,
    lower_is_better=True,
    needs_labels=False,
)
def cycle_error(train: Embedded, held_out: Embedded) -> Terms | None:
    from casa.metrics.kernels.neighbours import as_points, mutual_nearest

    count = len(held_out)
    sources = crops.crop_sources([len(embedding) for embedding in held_out.embeddings])
    pieces = zip(held_out.recordings, sources, strict=True)
    embedded = iter(held_out.embed([crops.retime(r, crop) for r, own in pieces for crop in own]))
    joined = [np.concatenate([next(embedded) for _ in own]) for own in sources]
    both = as_points([*held_out.embeddings, *joined], np.float32)
    whole, cropped = both[:count], both[count:]
    truth = [np.concatenate(own) for own in sources]
    weights = [
        np.concatenate([np.full(len(source), 1 / len(source) / len(own)) for source in own])
        for own in sources
    ]
    errors = []
    for a, b in pairs(count):
        forward, backward = mutual_nearest(whole[a], whole[b])
        for start, via, back in ((a, b, backward), (b, a, forward)):
            landed = back[cropped[start].nearest(whole[via])]
            error = np.abs(landed - truth[start]) @ weights[start] / len(whole[start])
            errors.append((start, via, 100 * error))
    return Terms.of_pairs(count, errors)


@register(
    "kendall_tau",
    "rank correlation of frame order and nearest neighbours",
    has_pair,
    order=30,
    unit="",
    perfect=1,
    needs_labels=False,
    favours_clock=True,
)
def kendall_tau(train: Embedded, held_out: Embedded) -> Terms | None:
    from casa.metrics.kernels.neighbours import as_points, mutual_nearest, tau_b

    frames = as_points([embedding[::2] for embedding in held_out.embeddings])
    taus = []
    for a, b in pairs(len(frames)):
        forward, backward = mutual_nearest(frames[a], frames[b])
        taus += [(a, b, tau_b(forward, len(backward))), (b, a, tau_b(backward, len(forward)))]
    return Terms.of_pairs(len(frames), taus)


def _event_errors(held_out: Embedded, carried: Carrier) -> Terms | None:
    """A pair is scored on the events that both of its recordings have."""
    events = events_of(held_out.recordings)
    known = events >= 0
    labelled = np.flatnonzero(known.any(axis=1)).tolist()
    spans = np.ones(len(events))
    for index in labelled:
        spans[index] = np.ptp(events[index, known[index]]) or len(held_out.recordings[index])
    chosen = [(labelled[a], labelled[b]) for a, b in pairs(len(labelled))]
    chosen = [(a, b) for a, b in chosen if (known[a] & known[b]).any()]
    if not chosen:
        return None
    landed = np.concatenate([carried(a, b, events[a], events[b]) for a, b in chosen])
    source, target = np.ravel(chosen), np.ravel(np.fliplr(chosen))
    errors = 100 * np.abs(landed - events[target]) / spans[target, None]
    errors[~(known[source] & known[target])] = np.nan
    means = np.nanmean(errors, axis=1)
    return Terms(len(events), source, target, means, np.ones(len(means)), True, errors)
