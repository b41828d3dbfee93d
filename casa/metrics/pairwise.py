"""Metrics over pairs of recordings. Each pair is scored in both directions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from casa.metrics import sampling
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
    from casa.metrics.kernels.warps import Pyramid

    centre = held_out.embeddings[0].mean(axis=0, dtype=np.float64)
    pyramids = [Pyramid(embedding, centre) for embedding in held_out.embeddings]

    def along_path(
        a: int, b: int, in_a: np.ndarray, in_b: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        path = pyramids[a].warp(pyramids[b])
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
    from casa.metrics.kernels.neighbours import as_points

    points = as_points(held_out.embeddings)

    def to_nearest(
        a: int, b: int, in_a: np.ndarray, in_b: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        first, second = points[a], points[b]
        return (
            (first.rows[in_a] @ second.columns).argmin(axis=1),
            (second.rows[in_b] @ first.columns).argmin(axis=1),
        )

    return _event_errors(held_out, to_nearest)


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
    chosen = pairs(len(frames))
    most = max(sampling.FEWEST_RANKED, sampling.MAX_LOOKUPS // (2 * len(chosen)))
    random, taus = np.random.default_rng(sampling.SEED), []

    def some_matches(a: int, b: int) -> np.ndarray:
        ranked = np.sort(random.permutation(len(frames[a]))[:most])
        return (frames[a].rows[ranked] @ frames[b].columns).argmin(axis=1)

    for a, b in chosen:
        if max(len(frames[a]), len(frames[b])) <= 2 * most:  # one matrix serves both
            forward, backward = mutual_nearest(frames[a], frames[b])
        else:
            forward, backward = some_matches(a, b), some_matches(b, a)
        taus += [(a, b, tau_b(forward, len(frames[b]))), (b, a, tau_b(backward, len(frames[a])))]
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
