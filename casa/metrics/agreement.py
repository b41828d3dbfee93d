"""The metric for steps that recur or come in any order."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from casa.metrics.labels import has_pair_with_phases, phases_among
from casa.metrics.registry import register
from casa.metrics.sampling import pairs
from casa.metrics.terms import Terms, ratio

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
    kinds = 1 + max(own.max() for own in phases)
    terms, by_phase = [], []
    for first, second in pairs(len(labelled), sum(map(len, clips)) / len(clips)):
        a, b = labelled[first], labelled[second]
        for path, (own, other) in zip(both_ways(clips[a], clips[b]), ((a, b), (b, a)), strict=True):
            met, asked = _counts(path, phases[own], phases[other], kinds)
            if asked.any():
                terms.append((own, other, 100 * met.sum() / asked.sum()))
                by_phase.append(100 * ratio(met, asked))
    return Terms.of_pairs(len(held_out), terms, np.array(by_phase))


def _counts(
    path: np.ndarray, own: np.ndarray, other: np.ndarray, kinds: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each phase, the frames of a that meet it in b, and those that could."""
    from casa.align.flexible import middle_matches

    asked = np.isin(own, other) & (own >= 0)
    matches = middle_matches(path, len(own))[asked]
    met = (matches >= 0) & (other[matches] == own[asked])
    return np.bincount(own[asked], met, kinds), np.bincount(own[asked], minlength=kinds)
