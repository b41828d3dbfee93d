"""`casa status`, `logs`, `cancel` and `cluster`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from casa.errors import InputError
from casa_tune.cli.common import store_option
from casa_tune.cli.submit import JobCommand, submit

if TYPE_CHECKING:
    from casa_tune.spec.nodes import Node
    from casa_tune.store.submissions import Submission

job_argument = click.argument("job", required=False)
address_option = click.option(
    "--address", metavar="URL", help="The cluster's dashboard.  [default: where the job was sent]"
)


@click.command(cls=JobCommand)
@job_argument
@address_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@store_option
def status(job: str | None, address: str | None, as_json: bool, store: str | None) -> None:
    """Show a job's state, and its runs done, failed and left.

    JOB is an id, a spec's name or Slurm's number, by default the latest job. Exits with 1 if the
    job or a run failed.
    """
    from casa_tune.remote import follow

    found = follow.status(_find(job, address, store))
    sent, runs = found.submission, found.runs
    counts = {
        "done": runs.finished,
        "failed": runs.failed,
        "diverged": runs.diverged,
        "left": runs.left,
    }
    if as_json:
        about = {"job": sent.id, "spec": sent.name, "storage": sent.storage, "state": found.state}
        more = {"trials": found.trials, "note": found.note, "slurm_job": sent.slurm_job}
        click.echo(json.dumps(about | counts | more))
    else:
        click.echo(f"{sent.id}: {found.state}" + (f" ({found.note})" if found.note else ""))
        for title, numbers in (("trials", found.trials), ("runs", counts)):
            if numbers:
                click.echo(f"{title}: " + ", ".join(f"{n:,} {what}" for what, n in numbers.items()))
        click.echo(f"storage: {sent.storage}")
        if sent.slurm_job:
            click.echo(f"Slurm's job: {sent.slurm_job}")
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
    from casa_tune.remote.follow import host

    sent = _find(job, address, store)
    cluster = host(sent)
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
    from casa_tune.remote import follow

    sent = _find(job, address, store)
    ended = follow.cancel(sent, 2 * STOP_SECONDS)
    click.echo(f"{sent.id}: {'still ' * ended.active}{ended.state}")
    raise SystemExit(int(ended.active))


def _find(job: str | None, address: str | None, store: str | None) -> Submission:
    from casa_tune.remote.follow import find
    from casa_tune.store import open_store

    return find(open_store(store), job, address)


@click.group()
def cluster() -> None:
    """Files that start a Ray cluster on AWS, on Kubernetes or on your own machines."""


@cluster.command("template")
@click.option("--aws-roles", is_flag=True, help="The roles that the AWS file names.")
@click.option("--kuberay", is_flag=True, help="A RayCluster for Kubernetes.")
@click.option("--dockerfile", is_flag=True, help="The image for that RayCluster.")
@click.option("--own-machines", is_flag=True, help="A launcher file for a list of machines.")
def print_template(**kinds: bool) -> None:
    """Print a file to start from; by default, the launcher file for AWS."""
    from casa_cluster.templates import template

    chosen = [name.replace("_", "-") for name, given in kinds.items() if given]
    if len(chosen) > 1:
        raise InputError(f"print one file at a time, not both --{chosen[0]} and --{chosen[1]}")
    click.echo(template(*chosen), nl=False)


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
