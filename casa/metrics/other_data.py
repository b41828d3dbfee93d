"""Testing a model on all of another dataset, in place of its own test split."""

from dataclasses import replace

from casa.config import Config
from casa.data.dataset import Dataset, Recording
from casa.data.seen import Scorable, Seen, unseen
from casa.data.splits import PAIR, of_action, split
from casa.errors import InputError
from casa.preprocess.normalize import Normalizer


def recordings_to_test(
    other: Dataset, dataset: Dataset, config: Config, seen: Seen | None = None
) -> Scorable:
    """Those of `other` that are new to a model of `dataset`, or to what else it has `seen`."""
    splits, normalizer = split(dataset, config.data), Normalizer.for_dataset(dataset, config.data)
    recordings = of_action(other, config.data.action if other.actions else None)
    if len(recordings) < PAIR:
        raise InputError(f"{other.name} has one recording to test on, and a score needs {PAIR}")
    normalizer.select(recordings[0])
    new = unseen(Seen.of(dataset, splits, normalizer.joints) | seen, other, recordings)
    actions = {recording.action for recording in splits.train}
    if len(actions) > 1 or len({recording.action for recording in new.recordings}) > 1:
        return new
    # One action on both sides is the same action, whatever each calls it. Probes go by its name.
    action = actions.pop()
    return Scorable(tuple(replace(r, action=action) for r in new.recordings), new.notes)


def labels_differ(other: Dataset, dataset: Dataset) -> bool:
    """Whether a probe that was fitted on one would be asked for other phases on the other."""
    kinds = ("event_names", "phase_names", "mark_names")
    names = ((getattr(other, kind), getattr(dataset, kind)) for kind in kinds)
    return any(theirs and ours and theirs != ours for theirs, ours in names)


def without_labels(recording: Recording) -> Recording:
    return replace(recording, events=None, phases=None, marks=None)
