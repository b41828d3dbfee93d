"""Carry labels from a few recordings to the rest, and say how sure each result is.

Each recording is aligned with the labelled ones most like it, and each of those votes.
"""

from copy import copy

from casa.aligner.base import Aligner
from casa.aligner.labeling.batch import Batch, Progress
from casa.aligner.labeling.events import carry_events
from casa.aligner.labeling.labels import Finding, Label, labels_csv, layout_for
from casa.aligner.labeling.marks import carry_marks
from casa.aligner.labeling.steps import carry_steps
from casa.data.dataset import Dataset
from casa.util.threads import serial_numpy

__all__ = ["Finding", "Label", "label", "labels_csv", "layout_for"]

_CARRIERS = {"events": carry_events, "marks": carry_marks, "phases": carry_steps}


@serial_numpy()
def label(model: Aligner, dataset: Dataset, progress: Progress | None = None) -> list[Label]:
    """A label for every recording, in the dataset's order.

    `progress` is called with the stage, and with how many of its recordings are done, of how many.
    """
    field, names = layout_for(dataset)
    if model.normalizer is None:  # it would take a skeleton anew from each group of recordings
        model = copy(model)
        model.normalizer = model.normalizer_for(dataset.recordings[0])
    return _CARRIERS[field](Batch(model, dataset.recordings, progress), names)
