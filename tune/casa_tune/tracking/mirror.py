"""Bringing one experiment in line with the store. Any step may be cut short and done again.

A child's status is set last, so a child that is still RUNNING is looked at again, and only what
it lacks is sent.
"""

import json
import math
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag

from casa.errors import InputError
from casa_tune.store import Store
from casa_tune.store.records import Cell, Result, content_key
from casa_tune.tracking.client import KEY_TAG, connect, experiment_id, team_uri
from casa_tune.tracking.curves import Curves
from casa_tune.tracking.layout import (
    MAX_NAME,
    STATUS,
    Child,
    Parent,
    canonical,
    points,
    result_tags,
)

PARENT_TAG, NAME_TAG = "mlflow.parentRunId", "mlflow.runName"
ARM_TAG, STORE_TAG, ENDED_TAG = "casa.arm_id", "casa.store", "casa.ended"
CURVES_TAG = "casa.curves"
PAGE = 500


@dataclass
class Logged:
    """What MLflow holds of a run, as far as it decides what is still to send."""

    id: str
    status: str
    tags: dict[str, str]
    began: int
    """In milliseconds."""
    ended: int | None
    has_data: bool

    @classmethod
    def of(cls, run: Run) -> "Logged":
        info, has_data = run.info, bool(run.inputs and run.inputs.dataset_inputs)
        tags = dict(run.data.tags)
        return cls(info.run_id, info.status, tags, info.start_time, info.end_time, has_data)


class Mirror:
    def __init__(self, store: Store, name: str) -> None:
        self.store, self.client = store, connect(store)
        self.experiment = experiment_id(self.client, store, name)
        self.parents: dict[str, Logged] = {}
        self.children: dict[str, Logged] = {}
        for run in sorted(self._existing(), key=lambda each: each.id):
            kind, tag = (self.children, KEY_TAG) if KEY_TAG in run.tags else (self.parents, ARM_TAG)
            # Two machines may have raced. Both keep the same one of the two.
            if tag in run.tags and kind.setdefault(run.tags[tag], run) is not run:
                self.client.delete_run(run.id)

    def _existing(self) -> Iterator[Logged]:
        token = None
        while True:
            page = self.client.search_runs([self.experiment], max_results=PAGE, page_token=token)
            yield from map(Logged.of, page)
            if not (token := page.token):
                return

    def parent(self, parent: Parent) -> Logged:
        """A parent only sums up its children, so it is never left RUNNING."""
        tags = {ARM_TAG: parent.identity, NAME_TAG: parent.name} | self._data_tags(parent)
        if parent.identity not in self.parents:
            self.parents[parent.identity] = self._create(tags, None)
        run = self.parents[parent.identity]
        self.retag(run, tags)
        self._name_data(run, parent.cell)
        if run.status == "RUNNING":
            self.client.log_batch(run.id, params=_params(parent.cell.settings))
            self.end(run, "FINISHED")
        return run

    def child(self, key: str, child: Child, result: Result | None, training: bool) -> None:
        """Send what is new of a run. It has no child until it has a checkpoint or a result."""
        run = self.children.get(key)
        status = STATUS[result.state] if result else "RUNNING" if training else "KILLED"
        ended = repr(result.ended) if result else ""
        sent = run and run.status == status != "RUNNING" and run.tags.get(ENDED_TAG, "") == ended
        history = [] if sent else self.store.history(key)
        if not (run or result or history):
            return
        tags = {KEY_TAG: key, NAME_TAG: child.name, PARENT_TAG: self.parent(child.parent).id}
        tags |= {"casa.arm": child.parent.name} | self._data_tags(child.parent)
        before = self.client.get_run(run.id) if run and not sent else None
        if run is None:
            began = result.ended - result.seconds if result else history[0]["time"]
            run = self.children[key] = self._create(tags, began)
        self.retag(run, tags)
        self._name_data(run, child.parent.cell)
        if sent:
            return
        if run.status != "RUNNING":
            self.client.update_run(run.id, status="RUNNING")
            run.status = "RUNNING"
        state = (result_tags(result) if result else {"casa.state": "unfinished"}) | {
            ENDED_TAG: ended
        }
        settings = child.settings | (result.config if result else {})
        self._send(run, before, history, result, settings, state)
        if result:
            self.upload(run, self._files(result))
        if status != "RUNNING":
            self.end(run, status, result.ended if result else None)

    def _send(
        self,
        run: Logged,
        before: Run | None,
        history: list[dict[str, float]],
        result: Result | None,
        settings: dict[str, object],
        tags: dict[str, str],
    ) -> None:
        # By step, not by time: a run that started over has the same steps at later times.
        known = {
            (name, point.step)
            for name in (before.data.metrics if before else ())
            for point in self.client.get_metric_history(run.id, name)
        }
        metrics = [Metric(*p) for p in points(history, result) if (p[0], p[3]) not in known]
        params = [p for p in _params(settings) if not before or p.key not in before.data.params]
        if "casa.error" in run.tags and "casa.error" not in tags:
            self.client.delete_tag(run.id, "casa.error")
            del run.tags["casa.error"]
        self.client.log_batch(run.id, metrics, params, _tags(tags), synchronous=True)
        run.tags |= tags

    def summarise(self, run: Logged, metrics: Mapping[str, float]) -> None:
        """Log the figures that have changed, one step on, so that they are the latest."""
        old = self.client.get_run(run.id).data.metrics
        new = {k: v for k, v in metrics.items() if v is not None and math.isfinite(v)}
        if changed := {name: value for name, value in new.items() if old.get(name) != value}:
            step, now = int(run.tags.get("casa.revision", -1)) + 1, int(time.time() * 1000)
            self.retag(run, {"casa.revision": str(step)})
            batch = [Metric(name, value, now, step) for name, value in changed.items()]
            self.client.log_batch(run.id, batch, synchronous=True)

    def parent_for(self, parent: Parent, curves: Curves) -> Logged:
        """A parent that can take these curves. Points cannot be taken back, so it may be new."""
        run, state = self.parent(parent), content_key(curves)
        if run.tags.get(CURVES_TAG, state) != state:
            old, kept = run, {name: text for name, text in run.tags.items() if name != CURVES_TAG}
            self.client.delete_run(old.id)
            self.parents[parent.identity] = self._create(kept, old.began / 1000)
            run = self.parent(parent)
            for child in self.children.values():
                if child.tags.get(PARENT_TAG) == old.id:
                    self.retag(child, {PARENT_TAG: run.id})
        return run

    def draw(self, run: Logged, curves: Curves) -> None:
        if CURVES_TAG not in run.tags and any(curves.values()):
            batch = [
                Metric(name, value, run.began, step)
                for name, curve in curves.items()
                for step, value in curve
            ]
            tags = {CURVES_TAG: content_key(curves)}
            self.client.log_batch(run.id, batch, tags=_tags(tags), synchronous=True)
            run.tags |= tags

    def last(self, run: Logged, seconds: float) -> None:
        """Let a parent's duration be `seconds`."""
        if run.ended is None or abs(run.ended - run.began - 1000 * seconds) > 2:
            self.end(run, "FINISHED", run.began / 1000 + seconds)

    def upload(self, run: Logged, files: Mapping[str, bytes]) -> None:
        if files:
            with tempfile.TemporaryDirectory() as folder:
                for name, content in files.items():
                    Path(folder, name).write_bytes(content)
                self.client.log_artifacts(run.id, folder)

    def tidy(self, wanted: Collection[str], training: Collection[str]) -> None:
        """End what a dead driver left RUNNING, and drop parents whose children have moved on."""
        for key, run in self.children.items():
            if run.status == "RUNNING" and key not in training and self._is_ours(run):
                self.end(run, "KILLED")
        in_use = {run.tags.get(PARENT_TAG) for run in self.children.values()}
        for identity, run in list(self.parents.items()):
            if identity not in wanted and run.id not in in_use and self._is_ours(run):
                self.client.delete_run(self.parents.pop(identity).id)

    def end(self, run: Logged, status: str, at: float | None = None) -> None:
        ended = int((at or time.time()) * 1000)
        self.client.set_terminated(run.id, status, ended)
        run.status, run.ended = status, ended

    def _is_ours(self, run: Logged) -> bool:
        """On a team's server, another store may use the same experiment."""
        return not team_uri() or run.tags.get(STORE_TAG) == content_key(self.store.uri)

    def _data_tags(self, parent: Parent) -> dict[str, str]:
        cell = parent.cell
        tags = {"casa.dataset": cell.target, "casa.data_hash": cell.digest}
        return canonical(tags | {"casa.objective": cell.objective})

    def _name_data(self, run: Logged, cell: Cell) -> None:
        """Fill MLflow's own column for the dataset."""
        if not run.has_data:
            source = json.dumps({"uri": f"datasets/{cell.digest}.npz"})
            dataset = Dataset(cell.target[:MAX_NAME], cell.digest[:8], "local", source)
            self.client.log_inputs(run.id, [DatasetInput(dataset)])
            run.has_data = True

    def _create(self, tags: dict[str, str], began: float | None) -> Logged:
        tags = tags | {STORE_TAG: content_key(self.store.uri)}
        start = int((began or time.time()) * 1000)
        run = self.client.create_run(self.experiment, start, tags, tags[NAME_TAG])
        return Logged(run.info.run_id, "RUNNING", tags, start, None, has_data=False)

    def retag(self, run: Logged, tags: dict[str, str]) -> None:
        if changed := {name: text for name, text in tags.items() if run.tags.get(name) != text}:
            self.client.log_batch(run.id, tags=_tags(changed), synchronous=True)
            run.tags |= changed

    def _files(self, result: Result) -> dict[str, bytes]:
        files = {}
        for name in result.files:
            with suppress(InputError):  # Freed by `casa clean`.
                files[name] = self.store.file(result.key, name)
        return files


def _params(settings: Mapping[str, object]) -> list[Param]:
    return [Param(key, value) for key, value in canonical(settings).items()]


def _tags(tags: Mapping[str, str]) -> list[RunTag]:
    return [RunTag(name, text) for name, text in tags.items()]
