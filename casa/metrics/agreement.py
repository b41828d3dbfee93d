"""The metric for steps that recur or come in any order."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from casa.metrics.labels import has_pair_with_phases, phases_among
from casa.metrics.registry import register
from casa.metrics.sampling import pairs
from casa.metrics.terms import Terms

if TYPE_CHECKING:
    from casa.metrics.embedded import Embedded


@register(
    "phase_agreement",
    "share of frames that the default alignment matches to a frame of their phase, in %",
    has_pair_with_phases,
    order=12,
)
def phase_agreement(train: Embedded, held_out: Embedded) -> Terms | None:
    from casa.align.flexible import Clip, both_ways

    phases = phases_among(held_out.recordings)
    labelled = [index for index, own in enumerate(phases) if (own >= 0).any()]
    unplaced = getattr(held_out.model, "unplaced", np.asarray)  # a model needs only `embed_all`
    clips = [Clip(unplaced(embedding), embedding) for embedding in held_out.embeddings]
    terms = []
    for first, second in pairs(len(labelled)):
        a, b = labelled[first], labelled[second]
        for path, (own, other) in zip(both_ways(clips[a], clips[b]), ((a, b), (b, a)), strict=True):
            if (share := agreement(path, phases[own], phases[other])) is not None:
                terms.append((own, other, 100 * share))
    return Terms.of_pairs(len(held_out), terms)


def agreement(path: np.ndarray, own: np.ndarray, other: np.ndarray) -> float | None:
    """The share of a's frames, among those whose phase b has too, that meet their phase in b."""
    from casa.align.flexible import middle_matches

    asked = np.isin(own, other) & (own >= 0)
    matches = middle_matches(path, len(own))[asked]
    return float(np.mean((matches >= 0) & (other[matches] == own[asked]))) if asked.any() else None
