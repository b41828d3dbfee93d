"""Ending a run: scoring its best model, and writing its files and result."""

import hashlib
import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import casa
from casa.aligner.base import Aligner
from casa.config import flatten
from casa.data.dataset import Dataset, Recording
from casa.data.seen import scorable
from casa.data.splits import split
from casa.metrics.other_data import labels_differ, recordings_to_test, without_labels
from casa.metrics.scoring import score_splits
from casa.training.key import metric_signatures
from casa_tune.store import EMBEDDINGS, MODEL, Store
from casa_tune.store.breakdown import RECORDINGS, left_out_of, recordings_file
from casa_tune.store.records import Job


def assess(
    store: Store, job: Job, model: Aligner, dataset: Dataset
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The fields of a finished run's result, and its files."""
    splits = split(dataset, model.config.data)
    parts, tested_on = [scorable(model, dataset, splits, "validation")], dataset
    if job.test_digest:
        tested_on = store.dataset(job.test_digest)
        parts.append(recordings_to_test(tested_on, dataset, model.config, model.seen))
    else:
        parts.append(scorable(model, dataset, splits, "test"))
    held_out = [part.recordings for part in parts]
    if labels_differ(tested_on, dataset):
        [val] = score_splits(model, splits.train, held_out[:1], model.config)
        [test] = score_splits(
            model, [*map(without_labels, splits.train)], held_out[1:], model.config
        )
    else:
        val, test = score_splits(model, splits.train, held_out, model.config)
    info = model.info | {"notes": [note for part in parts for note in part.notes]}
    fields = {"config": flatten(model.config), "val": val.scores, "test": test.scores, "info": info}
    fields["signatures"] = metric_signatures(model.config)
    fields["left_out"] = {"val": left_out_of(val), "test": left_out_of(test)}
    files = {RECORDINGS: recordings_file(test, tested_on.event_names)}
    if job.baseline:
        return fields, files
    return fields, files | {
        MODEL: model.to_bytes(),
        EMBEDDINGS: _embeddings(model, held_out[1] if job.test_digest else splits.test),
    }


@cache
def code_version() -> str:
    """The release and a hash of the method's source, which also tells two checkouts apart."""
    source = hashlib.sha256()
    for path in sorted(Path(casa.__file__).parent.rglob("*.py")):
        source.update(path.read_bytes())
    return f"{casa.__version__}+{source.hexdigest()[:10]}"


def _embeddings(model: Aligner, recordings: Sequence[Recording]) -> bytes:
    parts = model.embed_all(recordings, online=model.config.eval.online)
    content = io.BytesIO()
    np.savez(
        content,
        embeddings=np.concatenate(parts) if parts else np.empty((0, 0), np.float32),
        lengths=np.array([len(part) for part in parts], dtype=np.int64),
        names=np.array([recording.name for recording in recordings], dtype=str),
    )
    return content.getvalue()
