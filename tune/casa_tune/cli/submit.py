"""`casa submit`, to Slurm or to a running Ray cluster."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from casa.errors import InputError
from casa_cluster import ClusterError
from casa_tune.cli.common import (
    data_option,
    plugin_option,
    quick_option,
    set_option,
    store_option,
    version_options,
)

if TYPE_CHECKING:
    from casa_cluster import ClusterJob
    from casa_cluster.slurm.request import Request
    from casa_tune.store import Store
    from casa_tune.store.records import Plan
    from casa_tune.store.submissions import Submission

READY_SECONDS = 120


class JobCommand(click.Command):
    """A command that talks to a cluster, whose refusals are reported as bad input."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ClusterError as error:
            raise InputError(str(error)) from None


@click.command(cls=JobCommand)
@click.argument("spec")
@click.option("--slurm", is_flag=True, help="Queue a Slurm job, from a login node.")
@click.option("--nodes", metavar="N", type=click.IntRange(1), help="Slurm: nodes.  [default: 1]")
@click.option(
    "--gpus-per-node",
    metavar="N",
    type=click.IntRange(0),
    help="Slurm: GPUs on each node.  [default: 1 if the partition has any]",
)
@click.option(
    "--cpus-per-node",
    metavar="N",
    type=click.IntRange(1),
    help="Slurm: cores on each node.  [default: up to 8 for each GPU]",
)
@click.option(
    "--time",
    metavar="T",
    help="Slurm: the limit of each allocation, as in 4:00:00.  [default: the partition's]",
)
@click.option(
    "--sbatch",
    metavar="ARG",
    multiple=True,
    help="Slurm: an option for sbatch, as in --sbatch=--partition=gpu. Repeat for more.",
)
@click.option("--dry-run", is_flag=True, help="Slurm: print the batch script; submit nothing.")
@click.option("--address", metavar="URL", help="Ray's dashboard, as in http://127.0.0.1:8265.")
@click.option(
    "--storage",
    metavar="URI",
    help="An s3:// address, or a folder that every node mounts too.  [default: the store]",
)
@data_option
@set_option
@plugin_option
@quick_option
@version_options
@store_option
def submit(
    spec: str,
    slurm: bool,
    address: str | None,
    storage: str | None,
    data: tuple[str, ...],
    settings: dict[str, str],
    plugins: tuple[str, ...],
    quick: bool,
    reuse: bool,
    retrain: tuple[str, ...],
    store: str | None,
    **for_slurm: Any,
) -> None:
    """Send a spec to a cluster, with its data and this code, and print the job's id.

    Give --slurm, or the --address of a running Ray cluster. After any fault, submit again: only
    what is missing is trained.
    """
    from casa_tune.plan import prepare
    from casa_tune.remote import slurm_jobs
    from casa_tune.store import open_store

    if slurm == bool(address):
        raise InputError("give either --slurm, or the --address of a running Ray cluster")
    if slurm:
        slurm_jobs.check_storage(storage or store)
    home, shared = open_store(store), open_store(storage or store)

    def planned() -> Plan:
        return prepare(
            spec,
            shared,
            data,
            settings,
            quick,
            plugins=plugins,
            reuse=reuse,
            retrain=retrain,
            dry_run=for_slurm["dry_run"],
        )

    def remember(submission: Submission) -> None:
        click.echo(submission.id)
        submission.save(home)

    if address:
        for name, value in for_slurm.items():
            if value is not None and value is not False and value != ():
                raise InputError(f"--{name.replace('_', '-')} goes with --slurm, not --address")
        job, plan, new = _to_ray(address, shared, planned, remember)
    else:
        request = _request(for_slurm)
        if for_slurm["dry_run"]:
            click.echo(slurm_jobs.preview(shared, planned(), request), nl=False)
            return
        job, plan, new = _to_slurm(request, shared, planned(), remember)
    option = f" --store {shlex.quote(store)}" if store else ""
    report = f"  casa report {shlex.quote(plan.name)} --store {shlex.quote(shared.uri)}"
    if job is None:
        click.echo(f"Every run is done, so no job was submitted.\n{report}", err=True)
        return
    click.echo(
        f"The job is {'' if new else 'already '}{job.state}, and needs nothing more from here.\n"
        f"  casa status {job.id}{option}\n"
        f"  casa logs {job.id} --follow{option}\n{report}",
        err=True,
    )


def _request(options: dict[str, Any]) -> Request:
    from casa_cluster.slurm.request import Request

    return Request(
        nodes=options["nodes"] or 1,
        gpus=options["gpus_per_node"],
        cpus=options["cpus_per_node"],
        time=options["time"],
        extra=options["sbatch"],
    )


def _to_slurm(
    request: Request, storage: Store, plan: Plan, remember: Callable[[Submission], None]
) -> tuple[ClusterJob | None, Plan, bool]:
    from casa_cluster import ClusterJob
    from casa_tune.execution.resources import device_of
    from casa_tune.remote import slurm_jobs
    from casa_tune.remote.follow import host
    from casa_tune.tally import missing

    done = not plan.search and not missing(storage, plan)
    if submission := slurm_jobs.earlier(storage, plan, done):
        remember(submission)
        return host(submission).job(submission.id), plan, False
    if done:
        return None, plan, False
    fitted = request.fitted(slurm_jobs.needs_of(plan))
    remember(submission := slurm_jobs.submit(storage, plan, fitted))
    click.echo(f"Submitted as Slurm's job {submission.slurm_job}: {fitted}.", err=True)
    wanted_gpus = plan.resources.get("gpu") is None and device_of(plan) == "auto"
    if wanted_gpus and request.gpus is None and fitted.gpus == 0:
        cause = "the installed torch is built without CUDA"
        if slurm_jobs.torch_has_gpus():
            cause = "Slurm has no GPU for it. Name their partition, as in --sbatch=--partition=gpu"
        click.echo(f"The job trains on CPUs, because {cause}.", err=True)
    return ClusterJob(submission.id, "waiting"), plan, True


def _to_ray(
    address: str,
    storage: Store,
    planned: Callable[[], Plan],
    remember: Callable[[Submission], None],
) -> tuple[ClusterJob | None, Plan, bool]:
    """Returns once the cluster has checked its resources and its storage."""
    from casa_cluster.jobs import Cluster
    from casa_tune.remote import ray_jobs

    cluster = Cluster(address)  # First, so that nothing is written if it refuses.
    submission, new = ray_jobs.submit(cluster, storage, plan := planned())
    remember(submission)
    if new:
        click.echo("Submitted. Waiting for the cluster to check resources and storage.", err=True)
    job = ray_jobs.wait_until_ready(cluster, storage, submission.id, READY_SECONDS)
    if job.state == "failed":
        click.echo(f"Error: {job.note or 'some runs failed; see `casa logs`'}", err=True)
        raise SystemExit(2 if job.exit_status == 2 else 1)
    return job, plan, new
