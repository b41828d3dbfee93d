"""Training a list of runs into the store. Needs no Ray; a Tune trial is a thin shell around it.

Every run continues from its checkpoint in the store, if it has one. A run that fails gets a result
that says why, and the others go on. What fails here but is no fault of a run, such as the store or
the device, is raised instead.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing

from casa_tune.store import Store
from casa_tune.store.claims import Claim
from casa_tune.store.records import Job, Result
from casa_tune.tally import unfinished
from casa_tune.trial.share import Share


def train_jobs(
    store: Store, jobs: Sequence[Job], together: int = 1, helpers: int = 0
) -> Iterator[Result]:
    """Do the jobs that are not done, `together` at a time, and yield each stored result.

    A job that another process on the store has taken is left to that process.
    `helpers` is a number of processes that validate and score, which keeps a GPU busy.
    """
    # These load torch, which a driver does without.
    from casa.devices.helpers import Helpers
    from casa_tune.trial.group import work

    if not (jobs := unfinished(store, list(jobs))):
        return
    with Claim(store, [job.key for job in jobs]) as claim, closing(Helpers(helpers)) as pool:
        share = Share(store, claim, jobs)
        while mine := share.take(together):
            with closing(work(store, mine, together, helpers=pool)) as events:
                yield from (event for event in events if isinstance(event, Result))
            share.release(mine)
