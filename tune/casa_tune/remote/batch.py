"""What a Slurm job runs at each of its starts: `python -m casa_tune.remote.batch STORAGE JOB`."""

import sys

from casa_cluster import ClusterError, failure
from casa_cluster.slurm.allocation import Allocation, Stop
from casa_tune.console.messages import say
from casa_tune.remote.journal import FUTILE_STARTS, Journal, log_path
from casa_tune.remote.work import plan_of, progress
from casa_tune.store import open_store

FUTILE = (
    f"{FUTILE_STARTS} allocations in a row brought no new result and no later checkpoint: "
    "see `casa logs`, and submit again with a longer --time"
)


class Batch:
    def __init__(self, storage: str, job_id: str) -> None:
        self.allocation = Allocation()
        self.storage, self.id = open_store(storage), job_id
        self.journal = Journal(self.storage, job_id)

    def run(self) -> None:
        if self.journal.is_futile(now := self._progress()):
            return self._end("failed", FUTILE)
        self.journal.begin(now)
        say(f"Allocation {len(self.journal.starts)} of Slurm's job {self.allocation.job}.")
        earlier = self.storage.size(log_path(self.id)) or 0
        driver = [sys.executable, "-m", "casa_tune.remote.job", "run", self.storage.uri, self.id]
        try:
            status = self.allocation.run(driver, self._on_stop)
        except (ClusterError, OSError) as error:
            return self._end("failed", str(error))
        if status == 0:
            return self._end("finished")
        if self.allocation.stop:
            return self._after(self.allocation.stop)
        log = (self.storage.read(log_path(self.id)) or b"")[earlier:]
        return self.journal.write("failed", failure(log.decode(errors="replace"), status))

    def _on_stop(self, stop: Stop) -> None:
        say(f"Stopping: {stop.value}.")
        if self.allocation.ending:  # This process may be killed before the runs are saved.
            self._after(stop)

    def _after(self, stop: Stop) -> None:
        if not stop.wants_requeue:
            return self.journal.write("cancelled" if stop is Stop.CANCELLED else None)
        if not self.allocation.ending and self.journal.is_futile(self._progress()):
            return self._end("failed", FUTILE)
        refusal = self.allocation.requeue()
        if refusal is None:
            say("The job is back in the queue, and goes on by itself.")
            return self.journal.write(None)
        if self.allocation.stop is Stop.CANCELLED:
            return self._end("cancelled")
        return self._end("failed", f"{stop.value}, and {refusal}: submit again to continue")

    def _end(self, state: str, note: str | None = None) -> None:
        if note and note != self.journal.note:
            say(f"Error: {note}")
        self.journal.write(state, note)

    def _progress(self) -> list[int]:
        return progress(self.storage, plan_of(self.storage, self.id))


if __name__ == "__main__":
    batch = Batch(*sys.argv[1:])
    batch.run()
    raise SystemExit(batch.journal.state == "failed")
