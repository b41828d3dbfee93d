"""Whether a candidate is a model for the same job as the one that it would replace."""

from collections.abc import Mapping
from typing import Any

from casa.config import resolve
from casa.data.dataset import Dataset, Recording
from casa.data.fingerprints import Index, fingerprints
from casa.data.splits import split
from casa_tune.store import Store
from casa_tune.store.ledger import Version
from casa_tune.store.records import Result


def other_purpose(result: Result, dataset: Dataset, holder: Version, store: Store) -> str | None:
    """What else the holder is for. Any model beats one that is scored on a motion it never saw.

    Data that has grown, or was labelled anew, still shares recordings with what it was.
    """
    former = store.dataset(holder.digest)
    ours, theirs = _used(dataset, result.config), _used(former, holder.config)
    actions, held = (sorted({r.action for r in each if r.action}) for each in (ours, theirs))
    if actions and held and actions != held:
        return f"is a model of {', '.join(held)}, and this is one of {', '.join(actions)}"
    if holder.digest == dataset.digest:
        return None
    joints = [joint for joint in former.joints if joint in dataset.joints]
    dims = min(former.dims, dataset.dims)

    def marks(source: Dataset, recordings: list[Recording]) -> Any:
        columns = [source.joints.index(joint) for joint in joints]
        return fingerprints(r.positions[:, columns, :dims] for r in recordings)

    if joints:
        known = Index(marks(former, theirs))
        if any(len(known.find(mark)) for mark in marks(dataset, ours)):
            return None
    return "was trained on another dataset, which shares no recording with this one"


def _used(dataset: Dataset, config: Mapping[str, Any]) -> list[Recording]:
    splits = split(
        dataset, resolve({k: v for k, v in config.items() if k.startswith("data.")}).data
    )
    return [*splits.train, *splits.validation, *splits.test]
