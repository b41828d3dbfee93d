"""Write a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden draft with the same suffix, which takes the place of `path` once it is written.

    A link stays a link, and the file keeps its permissions.
    """
    target = path.resolve()
    draft = target.with_name(f".casa-{uuid.uuid4().hex}{path.suffix.lower()}")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)
