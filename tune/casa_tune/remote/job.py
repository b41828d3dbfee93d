"""What a job runs on the cluster's head: `python -m casa_tune.remote.job run STORAGE JOB`."""

import click

from casa.errors import InputError
from casa_tune.console.exits import Casa
from casa_tune.store import open_store
from casa_tune.store.records import Plan
from casa_tune.store.submissions import plan_path, ready_path


@click.group(cls=Casa)
def main() -> None:
    """With the exit statuses and the messages of `casa run`."""


@main.command()
@click.argument("storage")
@click.argument("job_id")
def run(storage: str, job_id: str) -> None:
    from casa_tune.reporting import print_table
    from casa_tune.sweep import execute

    store = open_store(storage)
    document = store.read_json(plan_path(job_id))
    if document is None:
        raise InputError(
            f"the cluster's head does not see what was written to {storage}: --storage must be an "
            "s3:// address, or a folder that this machine and every node mount at the same path"
        )
    plan = Plan.from_json(document)
    tally = execute(
        store, plan, address="auto", on_ready=lambda: store.write(ready_path(job_id), b"")
    )
    print_table(store, store.plan(plan.handle))  # A search has added its finalists.
    raise SystemExit(tally.exit_status)


if __name__ == "__main__":
    main()
