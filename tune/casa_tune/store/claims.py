"""Dividing work between the processes on one store, with nothing but whole reads and writes.

claims/ID     all the keys that a process wants done
drivers/ID    its heartbeat, with the keys that it has taken

To take a key, a process writes it down and then reads what the others have written. Of two that
do so at once, at least one sees the other and lets go.
"""

import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import psutil

from casa_tune.console.messages import say
from casa_tune.store import Store

HEARTBEAT_SECONDS = 10
EXPIRY_SECONDS = 90
"""A process that has been silent this long is taken for dead."""
FORGET_SECONDS = 86_400
BACKOFF_SECONDS, POLL_SECONDS = 0.1, 0.5


class Claim:
    """A process's interest in some keys, for the length of a `with` block."""

    def __init__(self, store: Store, keys: Iterable[str]) -> None:
        self._store, self._keys, self._id = store, frozenset(keys), uuid.uuid4().hex
        self.path = f"claims/{self._id}"
        self._held: set[str] = set()
        self._overlaps: dict[str, bool] = {}
        self._writing, self._ended = threading.Lock(), threading.Event()
        self._heart = threading.Thread(target=self._keep_alive, daemon=True)

    def __enter__(self) -> Self:
        for name, driver in _drivers(self._store).items():
            if _has_ended(driver) or time.time() - driver["time"] > FORGET_SECONDS:
                _remove(self._store, name)
        self._store.write_json(self.path, sorted(self._keys))
        self._beat()
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._heart.join()
        with suppress(OSError):  # It expires by itself.
            _remove(self._store, self._id)

    def taken(self) -> set[str]:
        """The keys that others have taken."""
        return {key for driver in self._others().values() for key in driver.get("held", ())}

    def take(self, keys: Collection[str], most: int = 1) -> list[str]:
        """Take the first of these keys that nobody else has. Empty if all are taken."""
        chance, crowded = random.SystemRandom(), False
        while True:
            taken = self.taken()
            free = [key for key in keys if key not in taken]
            # After a clash, taking the first again would clash again.
            chosen = chance.sample(free, min(most, len(free))) if crowded else free[:most]
            if not chosen:
                return []
            self._held = self._held | set(chosen)
            self._beat()
            if self.taken().isdisjoint(chosen):
                return chosen
            self.release(chosen)
            crowded = True
            time.sleep(chance.uniform(0, BACKOFF_SECONDS))

    def release(self, keys: Iterable[str]) -> None:
        self._held = self._held - set(keys)
        with suppress(OSError):  # The next heartbeat says so too.
            self._beat()

    def company(self) -> int:
        """How many other processes want some of these keys."""
        others = self._others()
        for name in others.keys() - self._overlaps.keys():
            self._overlaps[name] = not self._keys.isdisjoint(_keys_of(self._store, [name]))
        return sum(self._overlaps[name] for name in others)

    def _others(self) -> dict[str, dict[str, Any]]:
        return {name: each for name, each in _live(self._store).items() if name != self._id}

    def _beat(self) -> None:
        process = {"space": _process_space(), "pid": os.getpid(), "born": _born(os.getpid())}
        with self._writing:
            document = {"held": sorted(self._held), "time": time.time(), **process}
            self._store.write_json(f"drivers/{self._id}", document)

    def _keep_alive(self) -> None:
        while not self._ended.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                self._beat()


@contextmanager
def exclusively(store: Store, key: str, waiting: str) -> Iterator[Claim]:
    """Hold one key, once nobody else does. `waiting` is said if that takes time."""
    with Claim(store, [key]) as claim:
        if not claim.take([key]):
            say(waiting)
            while not claim.take([key]):
                time.sleep(POLL_SECONDS)
        yield claim


def held_keys(store: Store) -> set[str]:
    """The keys that some live process is training or has yet to train. Changes nothing."""
    return _keys_of(store, _live(store))


def _keys_of(store: Store, drivers: Iterable[str]) -> set[str]:
    return {key for name in drivers for key in store.read_json(f"claims/{name}") or ()}


def _drivers(store: Store) -> dict[str, dict[str, Any]]:
    names = list(store.names("drivers"))
    documents = store.read_all_json(f"drivers/{name}" for name in names)
    return {name: driver for name, driver in zip(names, documents, strict=True) if driver}


def _live(store: Store) -> dict[str, dict[str, Any]]:
    return {
        name: driver
        for name, driver in _drivers(store).items()
        if time.time() - driver["time"] < EXPIRY_SECONDS and not _has_ended(driver)
    }


def _has_ended(driver: dict[str, Any]) -> bool:
    return driver.get("space") == _process_space() and _born(driver["pid"]) != driver["born"]


@cache
def _process_space() -> str:
    """Where a process id means the same. Containers share their host's name, but not its ids."""
    parts = [socket.gethostname(), str(os.getuid())]  # Another user's processes may be hidden.
    with suppress(OSError):  # Linux only
        parts.append(Path("/proc/sys/kernel/random/boot_id").read_text().strip())
        parts.append(str(Path("/proc/self/ns/pid").readlink()))
    return " ".join(parts)


def _born(pid: int) -> int | None:
    """When a running process began, in ticks since boot: that tells a reused id apart."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return round((process.create_time() - psutil.boot_time()) * 100)
    return None


def _remove(store: Store, name: str) -> None:
    store.delete(f"claims/{name}")
    store.delete(f"drivers/{name}")
