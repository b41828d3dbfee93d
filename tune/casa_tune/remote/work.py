"""Naming a job, and telling how far its plan has come."""

import re
import secrets
from contextlib import suppress

from casa.errors import InputError
from casa_tune.store import RESUME, Store, run_path
from casa_tune.store.records import Plan, content_key
from casa_tune.store.search_log import SearchLog
from casa_tune.store.submissions import plan_path


def new_job_id(plan: Plan) -> str:
    slug = "-".join(re.findall("[a-z0-9]+", plan.name.lower()))[:40] or "casa"
    return f"{slug}-{secrets.token_hex(4)}"


def work_key(storage: Store, plan: Plan) -> str:
    runs = [plan.keys, plan.baseline_keys, plan.search, plan.replaces]
    return content_key([storage.uri, plan.name, plan.resources, *runs])


def plan_of(storage: Store, job_id: str) -> Plan:
    """A job's plan; of a search whose trials are over, with its finalists."""
    document = storage.read_json(plan_path(job_id))
    if document is None:
        raise InputError(f"job {job_id} is not in {storage.uri}: is that folder mounted?")
    plan = Plan.from_json(document)
    stored = storage.plans(plan.name) if plan.search else []
    return next((each for each in stored if each.id == plan.id), plan)


def progress(storage: Store, plan: Plan) -> list[int]:
    """The number of results, and the steps in the other runs' checkpoints. Lists compare so."""
    from casa.aligner import checkpoint

    trials = SearchLog(storage, plan.search).trials if plan.search else []
    keys = {*plan.keys, *plan.baseline_keys, *(trial.key for trial in trials)}
    # A failed run is tried again at every start, so its result is no news.
    ended = {
        key
        for key, result in storage.results(keys).items()
        if result.state != "failed" and result.ended != plan.replaces.get(key)
    }
    steps = 0
    for key in keys - ended:
        if state := storage.read(run_path(key, RESUME)):
            with suppress(InputError):
                steps += checkpoint.load("training state", state, key)[0]["steps_done"]
    return [len(ended), steps]
