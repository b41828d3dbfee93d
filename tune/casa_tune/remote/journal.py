"""What a Slurm job notes in the storage, because Slurm forgets a job minutes after its end."""

from casa_tune.store import Store

FUTILE_STARTS = 2
"""A job stops once this many allocations in a row have brought nothing."""


class Journal:
    def __init__(self, storage: Store, job_id: str) -> None:
        self._storage, self._path = storage, f"submitted/{job_id}.journal"
        stored = storage.read_json(self._path) or {}
        self.starts: list[list[int]] = stored.get("starts", [])
        """The plan's progress at the start of each allocation."""
        self.state: str | None = stored.get("state")
        """How the job ended, or None while it has not."""
        self.note: str | None = stored.get("note")

    def is_futile(self, progress: list[int]) -> bool:
        return len(self.starts) >= FUTILE_STARTS and progress <= self.starts[-FUTILE_STARTS]

    def begin(self, progress: list[int]) -> None:
        self.starts.append(progress)
        self.write(None)

    def write(self, state: str | None, note: str | None = None) -> None:
        self.state, self.note = state, note
        self._storage.write_json(self._path, {"starts": self.starts, "state": state, "note": note})


def log_path(job_id: str) -> str:
    return f"submitted/{job_id}.log"
