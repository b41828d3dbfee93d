"""The driver's MLflow writer: a thread that follows the store. Training never waits for it."""

import threading
import time
import uuid
from typing import TYPE_CHECKING

from casa_tune.console.messages import say
from casa_tune.store import Store
from casa_tune.store.records import Plan
from casa_tune.tracking.client import describe_failure, home, locked
from casa_tune.tracking.layout import Child, layout
from casa_tune.trial.events import Ended, Tick

if TYPE_CHECKING:
    from casa_tune.tracking.mirror import Mirror

PASS_SECONDS, CURVE_SECONDS, RETRY_SECONDS = 2, 30, 10


def take_turn(store: Store, writer: str) -> bool:
    """Under the lock: whether someone else has written since `writer` last did."""
    note = home(store) / "mlflow.writer"
    if note.exists() and note.read_text() == writer:
        return False
    note.write_text(writer)
    return True


class Writer:
    def __init__(self, store: Store, plan: Plan) -> None:
        self.store, self.plan = store, plan
        self.reachable = False
        """Whether the last pass got through."""
        self._id, self._guard = uuid.uuid4().hex, threading.Lock()
        self._ended: set[str] = set()
        self._training: set[str] = set()
        self._children: dict[str, Child] = {}
        self._mirror: Mirror | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def note(self, event: Tick | Ended) -> None:
        with self._guard:
            if isinstance(event, Tick):
                self._training.add(event.key)
            else:
                self._training.discard(event.key)
                self._ended.add(event.key)

    def _follow(self) -> None:
        warned, curves_sent = False, time.monotonic()
        while not self._stopping.is_set():
            with self._guard:
                ended, keys = set(self._ended), set(self._ended)
                self._ended.clear()
                if time.monotonic() - curves_sent > CURVE_SECONDS:
                    keys, curves_sent = keys | self._training, time.monotonic()
            try:
                self._send(keys)
                self.reachable = True
            except Exception as error:
                self.reachable, self._mirror = False, None
                with self._guard:
                    self._ended |= ended
                if not warned:
                    say(f"{describe_failure(self.store, error)} Training goes on.")
                warned = True
            self._stopping.wait(PASS_SECONDS if self.reachable else RETRY_SECONDS)

    def _send(self, keys: set[str]) -> None:
        from casa_tune.tracking.mirror import Mirror

        keys = keys - set(self.plan.baseline_keys)
        if self._mirror and not keys:
            return
        if not keys <= self._children.keys():
            self._children = layout(self.store, self.plan)[1]
        with locked(self.store):
            if take_turn(self.store, self._id) or self._mirror is None:
                self._mirror = Mirror(self.store, self.plan.name)
            results = self.store.results(keys)
            for key in keys & self._children.keys():
                if not self._stopping.is_set():  # The final sync sends the rest.
                    self._mirror.child(key, self._children[key], results.get(key), training=True)
