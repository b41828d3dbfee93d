"""`casa submit`, `status`, `logs`, `cancel` and `cluster`."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casa.errors import InputError
from casa_cluster import ClusterError, template
from casa_tune.cli.common import data_option, quick_option, set_option, store_option

if TYPE_CHECKING:
    from casa_tune.spec.nodes import Node
    from casa_tune.store.submissions import Submission

READY_SECONDS = 120

job_argument = click.argument("job", required=False)
address_option = click.option(
    "--address", metavar="URL", help="The cluster's dashboard.  [default: where the job was sent]"
)


class JobCommand(click.Command):
    """A command that talks to a cluster, whose refusals are reported as bad input."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ClusterError as error:
            raise InputError(str(error)) from None


@click.command(cls=JobCommand)
@click.argument("spec")
@click.option(
    "--address", metavar="URL", required=True, help="Ray's dashboard, as in http://127.0.0.1:8265."
)
@click.option(
    "--storage",
    metavar="URI",
    help="An s3:// address, or a folder that every node mounts too.  [default: the store]",
)
@data_option
@set_option
@quick_option
@store_option
def submit(
    spec: str,
    address: str,
    storage: str | None,
    data: tuple[str, ...],
    settings: dict[str, str],
    quick: bool,
    store: str | None,
) -> None:
    """Send a spec to a Ray cluster, with its data and this code, and print the job's id.

    It returns once the cluster has checked its resources and its storage. After any fault,
    submit again: only what is missing is trained.
    """
    from casa_cluster.jobs import Cluster
    from casa_tune.plan import prepare
    from casa_tune.remote import submit as jobs
    from casa_tune.store import open_store

    home, shared = open_store(store), open_store(storage or store)
    cluster = Cluster(address)
    submission, new = jobs.submit(cluster, shared, prepare(spec, shared, data, settings, quick))
    click.echo(submission.id)
    submission.save(home)
    if new:
        click.echo("Submitted. Waiting for the cluster to check resources and storage.", err=True)
    job = jobs.wait_until_ready(cluster, shared, submission.id, READY_SECONDS)
    if job.state == "failed":
        click.echo(f"Error: {jobs.failure(job) or 'some runs failed; see `casa logs`'}", err=True)
        raise SystemExit(2 if job.exit_status == 2 else 1)
    option = f" --store {shlex.quote(store)}" if store else ""
    click.echo(
        f"The job is {'' if new else 'already '}{job.state}, and needs nothing more from here.\n"
        f"  casa status {job.id}{option}\n"
        f"  casa logs {job.id} --follow{option}\n"
        f"  casa report {shlex.quote(submission.name)} --store {shlex.quote(shared.uri)}",
        err=True,
    )


@click.command(cls=JobCommand)
@job_argument
@address_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@store_option
def status(job: str | None, address: str | None, as_json: bool, store: str | None) -> None:
    """Show a job's state, and its runs done, failed and left.

    JOB is an id or a spec's name, by default the latest job. Exits with 1 if it or a run failed.
    """
    from casa_tune.remote import submit as jobs

    found = jobs.status(_find(job, address, store))
    sent, runs = found.submission, found.runs
    counts = {
        "done": runs.finished,
        "failed": runs.failed,
        "diverged": runs.diverged,
        "left": runs.left,
    }
    if as_json:
        about = {"job": sent.id, "spec": sent.name, "storage": sent.storage, "state": found.state}
        click.echo(json.dumps(about | counts | {"trials": found.trials, "note": found.note}))
    else:
        click.echo(f"{sent.id}: {found.state}" + (f" ({found.note})" if found.note else ""))
        for title, numbers in (("trials", found.trials), ("runs", counts)):
            if numbers:
                click.echo(f"{title}: " + ", ".join(f"{n:,} {what}" for what, n in numbers.items()))
        click.echo(f"storage: {sent.storage}")
    raise SystemExit(int(found.failed))


@click.command(cls=JobCommand)
@job_argument
@address_option
@click.option(
    "--follow", "-f", is_flag=True, help="Go on until the job ends; exit with 1 unless it finished."
)
@store_option
def logs(job: str | None, address: str | None, follow: bool, store: str | None) -> None:
    """Print a job's output. Ctrl-C leaves the job running."""
    from casa_cluster.jobs import Cluster

    sent = _find(job, address, store)
    cluster = Cluster(sent.address)
    if not follow:
        click.echo(cluster.logs(sent.id), nl=False)
        return
    cluster.follow(sent.id, lambda text: click.echo(text, nl=False))
    state = cluster.job(sent.id).state
    click.echo(f"{sent.id}: {state}", err=True)
    raise SystemExit(int(state != "finished"))


@click.command(cls=JobCommand)
@job_argument
@address_option
@store_option
def cancel(job: str | None, address: str | None, store: str | None) -> None:
    """Stop a job. Its runs are saved, and submitting the spec again continues them."""
    from casa_cluster.environment import STOP_SECONDS
    from casa_cluster.jobs import Cluster
    from casa_tune.remote import submit as jobs

    sent = _find(job, address, store)
    ended = jobs.cancel(Cluster(sent.address), sent.id, 2 * STOP_SECONDS)
    click.echo(f"{sent.id}: {'still ' * ended.active}{ended.state}")
    raise SystemExit(int(ended.active))


def _find(job: str | None, address: str | None, store: str | None) -> Submission:
    from casa_tune.remote.submit import find
    from casa_tune.store import open_store

    return find(open_store(store), job, address)


@click.group()
def cluster() -> None:
    """Files for Ray's cluster launcher."""


@cluster.command("template")
@click.option("--own-machines", is_flag=True, help="For a list of machines instead of AWS.")
def print_template(own_machines: bool) -> None:
    """Print a launcher file to start from."""
    click.echo(template(own_machines).read_text(encoding="utf-8"), nl=False)


@cluster.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def check(file: Path) -> None:
    """Check a launcher file against Ray's schema, and for what that misses. Contacts nothing."""
    from casa_cluster.check import check as find_problems
    from casa_tune.spec.nodes import read_yaml

    root, text = read_yaml(file)
    problems = find_problems(text)
    for problem in problems:
        kind = "Error" if problem.fatal else "Warning"
        click.echo(f"{kind}: {_nearest(root, problem.place).place}: {problem.message}", err=True)
    if any(problem.fatal for problem in problems):
        raise SystemExit(2)
    click.echo(f"{file} is valid.")


def _nearest(node: Node, place: tuple[str | int, ...]) -> Node:
    """The node at this place, or the last one on the way to it that the file has."""
    for step in place:
        children = dict(enumerate(node.value)) if isinstance(node.value, list) else node.value
        if isinstance(children, str) or step not in children:
            break
        node = children[step]  # type: ignore[index]
    return node


COMMANDS: list[click.Command] = [submit, status, logs, cancel, cluster]
