"""Whole objects in a folder or an S3 bucket: the only way in which a store is read or written.

An object appears whole or not at all. Nothing is appended to, and no stored object is renamed.
"""

import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import fsspec

from casa.errors import InputError

T = TypeVar("T")
R = TypeVar("R")
SCRATCH = "tmp"
PARALLEL_REQUESTS = 32


class Objects:
    """Objects by their path below `uri`, such as `results/KEY.json`."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        location = os.fspath(location).removeprefix("file://")
        scheme, remote, rest = location.partition("://")
        self.is_local = not remote
        self._listed: dict[str, set[str]] = {}
        if self.is_local:
            self.uri = self._root = Path(location).expanduser().resolve().as_posix()
            self._fs = fsspec.filesystem("file")
            return
        if scheme != "s3":
            raise InputError(f"a store is a folder or an s3:// address, not {scheme}://")
        if "@" in rest or "?" in rest:
            raise InputError(
                "keep credentials out of the store's address: use AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, a profile or an instance role"
            )
        self.uri, self._root = location.rstrip("/"), rest.rstrip("/")
        self._fs = fsspec.filesystem("s3", use_listings_cache=False, skip_instance_cache=True)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.uri,)

    def write(self, path: str, content: bytes) -> None:
        with self._reaching():
            if not self.is_local:
                self._fs.pipe_file(self._full(path), content)
                return
            # What a PUT is on S3: readers see the old object or the new one.
            draft, target = Path(self._full(f"{SCRATCH}/{uuid.uuid4().hex}")), self._full(path)
            try:
                draft.parent.mkdir(parents=True, exist_ok=True)
                Path(target).parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(content)
                draft.replace(target)
            except OSError as error:
                with suppress(OSError):
                    draft.unlink()
                raise OSError(error.errno, error.strerror, target) from None

    def read(self, path: str) -> bytes | None:
        """The object, or None where there is none."""
        if not self._may_exist(path):
            return None
        with self._reaching(), suppress(FileNotFoundError):
            if self.is_local:  # fsspec takes longer to open a small file than to read it
                return Path(self._full(path)).read_bytes()
            return bytes(self._fs.cat_file(self._full(path)))
        return None

    def size(self, path: str) -> int | None:
        if not self._may_exist(path):
            return None
        with self._reaching(), suppress(FileNotFoundError):
            return int(self._fs.size(self._full(path)))
        return None

    def delete(self, path: str) -> None:
        if not self._may_exist(path):
            return
        with self._reaching(), suppress(FileNotFoundError):
            self._fs.rm_file(self._full(path))

    def sizes(self, folder: str) -> dict[str, int]:
        """The size of every object below a folder, by its path in that folder."""
        if not self._may_exist(folder):
            return {}
        prefix = self._full(folder) + "/"
        with self._reaching():
            found = self._fs.find(prefix, detail=True)
        return {name.removeprefix(prefix): entry["size"] for name, entry in found.items()}

    def names(self, folder: str) -> set[str]:
        """A folder's entries; on S3, all the paths below it. Locally much faster than `sizes`."""
        if not self.is_local:
            return set(self.sizes(folder))
        return self._list(folder) if self._may_exist(folder) else set()

    def _may_exist(self, path: str) -> bool:
        """Whether each step of a local path has been seen in a listing of its folder.

        NFS remembers a failed lookup for up to a minute, so a file that is asked for before
        another machine has written it would stay missing.
        """
        steps = path.split("/") if self.is_local else []
        for depth, name in enumerate(steps):
            folder = "/".join(steps[:depth])
            if name.casefold() not in self._listed.get(folder, ()):
                self._list(folder)
                if name.casefold() not in self._listed[folder]:
                    return False
        return True

    def _list(self, folder: str) -> set[str]:
        try:
            names = set(os.listdir(self._full(folder)))  # noqa: PTH208 (several times faster)
        except FileNotFoundError:
            names = set()
        self._listed[folder] = set(map(str.casefold, names))  # Some disks ignore the case.
        return names

    def write_json(self, path: str, document: Any) -> None:
        self.write(path, json.dumps(document).encode())

    def read_json(self, path: str) -> Any:
        """The document, or None where it is missing or was cut short."""
        with suppress(ValueError):
            return json.loads(self.read(path) or b"")
        return None

    def map(self, request: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Make a request for each item; many at a time where each is a round trip."""
        if self.is_local:
            return [request(item) for item in items]
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            return list(pool.map(request, items))

    def read_all_json(self, paths: Iterable[str]) -> list[Any]:
        return self.map(self.read_json, paths)

    def _full(self, path: str) -> str:
        return f"{self._root}/{path}"

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """botocore's errors are no OSErrors, and s3fs's do not name the bucket."""
        try:
            yield
        except Exception as error:
            if self.is_local:
                raise
            kind = (
                type(error) if isinstance(error, PermissionError | FileNotFoundError) else OSError
            )
            raise kind(f"cannot reach the store {self.uri}: {error}") from error
