"""The one way to write a user's file: checked before the work starts, then written whole.

out = Output(path, file_kinds.ALIGNMENT, inputs=[model, a, b])
...
out.write(text)
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from casa.data.files import EVENTS_FILES, files_read, labelled_folder
from casa.errors import InputError
from casa.util import file_kinds
from casa.util.file_kinds import Kind
from casa.util.whole_file import replacing

Location = str | os.PathLike[str]


class Output:
    """A file that may be written. It is no input, and replaces only a file of its own kind.

    `inputs` are what the command reads: files, folders or DATASET:NAME. With `make_folder`, a
    missing folder is made when the file is written.
    """

    def __init__(
        self, path: Location, kind: Kind, inputs: Iterable[Location] = (), make_folder: bool = False
    ) -> None:
        self.path, self.kind = Path(path).expanduser(), kind
        self._target, self._inputs = self.path.resolve(), _existing(inputs)
        self._check_name()
        self._check_folder(make_folder)
        self._check_existing()
        self._check_data_folders()

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """For writers that want a path. The draft becomes the file when the block ends."""
        self._check_existing()  # the work since the first check may have taken hours
        self._target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.path) as draft:
            yield draft

    def write(self, content: str | bytes, encoding: str = "utf-8") -> None:
        with self.draft() as draft:
            draft.write_bytes(content.encode(encoding) if isinstance(content, str) else content)

    def _check_name(self) -> None:
        if not self.kind.allows(self.path.suffix.lower()):
            suffixes = " or ".join(s for s in self.kind.suffixes if s.startswith("."))
            raise InputError(f"{self.path}: the name of {self.kind.name} must end in {suffixes}")

    def _check_folder(self, make_folder: bool) -> None:
        folder = self._target.parent
        if make_folder:
            folder = next(parent for parent in self._target.parents if parent.exists())
        if not folder.is_dir():
            raise InputError(f"cannot write {self.path}: there is no folder {self.path.parent}")
        if not os.access(folder, os.W_OK):
            raise InputError(f"cannot write {self.path}: the folder {folder} is read-only")

    def _check_existing(self) -> None:
        path = self.path
        if not path.exists():
            return
        if not path.is_file():
            raise InputError(f"cannot write {path}: it is not an ordinary file")
        if not os.access(path, os.W_OK):
            raise InputError(f"cannot write {path}: the file is read-only")
        if path.stat().st_size and not self.kind.recognises(path):
            raise InputError(
                f"writing {path} would overwrite a file that is not {self.kind.name}: "
                "choose another name, or remove that file first"
            )
        for source in self._inputs:
            files = files_read(source) if source.is_dir() else [source]
            if same := next((f for f in files if f.exists() and path.samefile(f)), None):
                raise InputError(
                    f"writing {path} would overwrite the input {same}: choose another name"
                )

    def _check_data_folders(self) -> None:
        """A data folder passes over casa's outputs, but for a dataset or one named events.csv."""
        places = {self.path.parent.resolve() / self.path.name, self._target}
        for place in places:
            inside = (f for f in self._inputs if f.is_dir() and place.is_relative_to(f.resolve()))
            if place.name.lower() in EVENTS_FILES:
                is_new_sheet = self.kind is file_kinds.LABELS and not place.exists()
                if not is_new_sheet or any(inside) or labelled_folder(place):
                    raise InputError(
                        f"cannot write {self.path}: {place.name} is the name of your own labels, "
                        "which casa never overwrites: choose another name"
                    )
            elif self.kind is file_kinds.DATASET:
                folder = next(inside, None)
                if folder or (not place.exists() and (folder := labelled_folder(place))):
                    raise InputError(
                        f"writing {self.path} would change the data in {folder}: "
                        "choose a place outside it"
                    )


def _existing(inputs: Iterable[Location]) -> list[Path]:
    names = [n for given in map(str, inputs) for n in (given, given.rpartition(":")[0]) if n]
    return [path for name in names if (path := Path(name).expanduser()).exists()]
