"""Progress on stderr: a live display on a terminal, and elsewhere a rare line."""

import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from casa_tune.console.messages import duration, say
from casa_tune.trial.events import Ended, Tick

ROWS = 8
MEASURE_SECONDS = 5
LINE_SECONDS = 60


class Pace:
    """The time left, from the runs done per second. Steps before a resume do not count."""

    def __init__(self, runs: int) -> None:
        self.runs, self.ended = runs, 0
        self._shares: dict[str, float] = {}
        self._gained = 0.0
        self._since: float | None = None

    @property
    def done(self) -> float:
        return self.ended + sum(self._shares.values())

    def advance(self, key: str, share: float, now: float) -> None:
        self._since = now if self._since is None else self._since
        if now - self._since > 1:  # The first reports tell of steps from before the clock began.
            self._gained += share - self._shares.get(key, share)
        self._shares[key] = share

    def end(self, key: str) -> None:
        self._gained += 1 - self._shares.pop(key, 1)
        self.ended += 1

    def seconds_left(self, now: float) -> float | None:
        if self._since is None or now - self._since < MEASURE_SECONDS or self._gained <= 0:
            return None
        return max(0.0, self.runs - self.done) * (now - self._since) / self._gained


class Display:
    """Follows `runs` runs. `deadline`, on the monotonic clock, is the end of a time budget."""

    def __init__(self, title: str, runs: int | None, deadline: float | None = None) -> None:
        self.labels: dict[str, str] = {}
        self.uncounted: set[str] = set()
        self.best = ""
        """What a search has found so far."""
        self._scores: dict[str, float] = {}
        self._title, self._deadline, self._open_ended = title, deadline, runs is None
        self._pace, self._next_line = Pace(runs or 0), 0.0
        console = Console(stderr=True)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[note]}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._whole = self._bars.add_task(title, total=runs, note="starting workers")
        self._rows: dict[str, TaskID] = {}

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def show(self, event: Tick | Ended) -> None:
        now = time.monotonic()
        if isinstance(event, Tick):
            self._pace.advance(event.key, event.step / event.steps, now)
            self._show_run(event)
        else:
            self._end(event)
        left = self._seconds_left(now)
        note = f"{self._pace.ended:,}" + ("" if self._open_ended else f" of {self._pace.runs:,}")
        note += " done" + ("" if left is None else f", about {duration(left)} left")
        note += f"; {self.best}" if self.best else ""
        self._bars.update(self._whole, completed=self._pace.done, note=note)
        if self._bars.disable and (left or 0) > 60 and now >= self._next_line:
            self._next_line = now + LINE_SECONDS
            say(f"{self._title}: {note}")

    def _seconds_left(self, now: float) -> float | None:
        by_runs = None if self._open_ended else self._pace.seconds_left(now)
        by_time = None if self._deadline is None else max(0.0, self._deadline - now)
        return min((each for each in (by_runs, by_time) if each is not None), default=None)

    def _show_run(self, tick: Tick) -> None:
        if tick.score is not None:
            self._scores[tick.key] = tick.score
        if tick.key not in self._rows and len(self._rows) < ROWS:
            label = f"  {self.labels[tick.key][:60]}"
            self._rows[tick.key] = self._bars.add_task(label, total=tick.steps, note="")
        if tick.key in self._rows:
            note = f"step {tick.step:,} of {tick.steps:,}"
            if tick.key in self._scores:
                note += f", validation {self._scores[tick.key]:.3g}"
            self._bars.update(self._rows[tick.key], completed=tick.step, note=note)

    def _end(self, event: Ended) -> None:
        self._scores.pop(event.key, None)
        if event.key not in self.uncounted:
            self._pace.end(event.key)
        if event.key in self._rows:
            self._bars.remove_task(self._rows.pop(event.key))
        if event.error:
            say(f"{event.state}: {self.labels[event.key]}: {event.error}")
            say(f"  `casa show {event.key}` has the details.")
