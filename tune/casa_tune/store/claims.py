"""Sharing the work between drivers on one store, with nothing but whole reads and writes.

Each driver lists the keys that it wants and draws a ticket, as in Lamport's bakery algorithm. A key
is for the live driver with the lowest ticket that lists it. The claims only save work: were two
drivers to train one key, both would write the same whole objects.
"""

import os
import socket
import threading
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Self

import psutil

from casa_tune.store import Store

HEARTBEAT_SECONDS = 10
EXPIRY_SECONDS = 90
"""A driver on another machine that has been silent this long is taken for dead."""


class Claim:
    """A driver's claim on some keys, for the length of a `with` block."""

    def __init__(self, store: Store, keys: Iterable[str]) -> None:
        self._store, self._keys, self._id = store, list(keys), uuid.uuid4().hex
        self.path = f"claims/{self._id}"
        self._ticket: int | None = None
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._keep_alive, daemon=True)

    def __enter__(self) -> Self:
        self._beat()
        self._store.write_json(self.path, self._keys)
        self._ticket = 1 + max(each["ticket"] or 0 for each in self._drivers().values())
        self._beat()
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._heart.join()
        with suppress(OSError):  # It expires by itself.
            _remove(self._store, self._id)

    def taken(self) -> set[str]:
        """The keys that an earlier driver is working on."""
        drivers = self._drivers()
        while any(each["ticket"] is None for each in drivers.values()):
            time.sleep(0.1)
            drivers = self._drivers()
        mine = (self._ticket or 0, self._id)
        earlier = [name for name, each in drivers.items() if (each["ticket"], name) < mine]
        return _keys_of(self._store, earlier)

    def _drivers(self) -> dict[str, dict[str, Any]]:
        return _live_drivers(self._store) | {self._id: {"ticket": self._ticket}}

    def _beat(self) -> None:
        process = {"host": socket.gethostname(), "pid": os.getpid(), "born": _born(os.getpid())}
        document = {"ticket": self._ticket, "time": time.time(), **process}
        self._store.write_json(f"drivers/{self._id}", document)

    def _keep_alive(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                self._beat()


def held_keys(store: Store) -> set[str]:
    """The keys that some live driver is working on."""
    return _keys_of(store, _live_drivers(store))


def _keys_of(store: Store, drivers: Iterable[str]) -> set[str]:
    return {key for name in drivers for key in store.read_json(f"claims/{name}") or ()}


def _live_drivers(store: Store) -> dict[str, dict[str, Any]]:
    live = {}
    for name in store.sizes("drivers"):
        if (driver := store.read_json(f"drivers/{name}")) is None:
            continue
        if driver["host"] == socket.gethostname() and _born(driver["pid"]) != driver["born"]:
            with suppress(OSError):  # A reader may have no right to write.
                _remove(store, name)
        elif time.time() - driver["time"] < EXPIRY_SECONDS:
            live[name] = driver
    return live


def _born(pid: int) -> int | None:
    """When a running process began, in ticks since boot: that tells a reused id apart."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return round((process.create_time() - psutil.boot_time()) * 100)
    return None


def _remove(store: Store, name: str) -> None:
    store.delete(f"drivers/{name}")
    store.delete(f"claims/{name}")
