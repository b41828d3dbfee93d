"""A run whose training is in the store under another key: it is only scored."""

import base64
import json
from typing import Any

from casa.aligner import load_model
from casa.config import Config, restore
from casa.config.parsing import override
from casa.data.dataset import Dataset
from casa.errors import Diverged, InputError
from casa.metrics.scoring import Scored
from casa.training.key import metric_signatures, scoring_settings
from casa_tune.store import HISTORY, MODEL, Store, run_path
from casa_tune.store.breakdown import RECORDINGS, by_recording, changes_in, left_out_of
from casa_tune.store.records import Job, Result
from casa_tune.tally import is_settled
from casa_tune.trial.outcome import assess


def source_of(store: Store, job: Job) -> tuple[Result, bytes | None] | None:
    """The result that a job starts from, with its checkpoint if that is still there."""
    source = store.result(job.source) if job.source else None
    if source is None or not is_settled(source):
        return None
    try:
        return source, store.model(source.key)
    except InputError:
        return None if job.restore else (source, None)


def rescored(
    store: Store,
    job: Job,
    config: Config,
    dataset: Dataset,
    source: Result,
    checkpoint: bytes | None,
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """As `assess`, with the source's training: its checkpoint, its curves and how it ended."""
    store.write_json(run_path(job.key, HISTORY), store.history(source.key))
    if source.state == "diverged":
        raise Diverged(source.error)
    if checkpoint is None:
        fields, files = _without_checkpoint(store, source, config)
        if source.test_digest != job.test_digest:  # Its test scores are of other recordings.
            fields["test"], files = dict.fromkeys(fields["test"]), {}
            if fields["left_out"]:
                fields["left_out"]["test"] = left_out_of(Scored([], []))
    else:
        model = load_model(checkpoint, config.plugins)
        model.config = override(
            model.config, {key: config[key] for key in scoring_settings(config)}
        )
        fields, files = assess(store, job, model, dataset)
        files[MODEL] = checkpoint
    training = {name: getattr(source, name) for name in ("steps", "seconds", "code", "inputs")}
    return fields | training | {"source": source.source or source.key}, files


def _without_checkpoint(
    store: Store, source: Result, config: Config
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The source's scores, with n/a for the metrics that are new or have changed."""
    now = metric_signatures(config)
    before = source.signatures or metric_signatures(restore(source.config))
    kept = {name for name, signature in now.items() if before.get(name) == signature}
    fields = {
        "config": source.config | {key: config[key] for key in scoring_settings(config)},
        "info": source.info,
        "signatures": {name: now[name] for name in kept},
        "left_out": {split: _left_out_for(entry, kept) for split, entry in source.left_out.items()},
    }
    for split in ("val", "test"):
        scores = getattr(source, split)
        fields[split] = {name: scores.get(name) if name in kept else None for name in now}
    if (parts := by_recording(store, source)) is None:
        return fields, {}
    for part in ("metrics", "by_event"):
        parts[part] = {name: values for name, values in parts[part].items() if name in kept}
    return fields, {RECORDINGS: json.dumps(parts).encode()}


def _left_out_for(entry: dict[str, Any], metrics: set[str]) -> dict[str, Any]:
    kept = [name in metrics for name in entry["metrics"]]
    changes = changes_in([entry])[0][kept].astype("<f4").tobytes()
    names = [name for name in entry["metrics"] if name in metrics]
    return entry | {"metrics": names, "changes": base64.b64encode(changes).decode()}
