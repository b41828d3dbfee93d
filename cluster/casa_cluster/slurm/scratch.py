"""A private folder on a node's own disk."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Not $TMPDIR: the paths of Ray's sockets must stay below 104 bytes.
ROOT = Path("/tmp")
PREFIX = "casa-job-"


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder that is locked while in use. Those of this user's killed jobs are removed first."""
    for folder in ROOT.glob(f"{PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.getuid():
                with _locked(folder):
                    shutil.rmtree(folder)
    draft = Path(tempfile.mkdtemp(prefix="casa-", dir=ROOT))
    with _locked(draft):  # Before it has a name that the loop above would find.
        folder = draft.rename(ROOT / draft.name.replace("casa-", PREFIX))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
