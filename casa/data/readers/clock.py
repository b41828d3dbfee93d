"""Time in a table: the frame of each row, the frame rate, and the frame of an event."""

import re
from typing import NamedTuple

import numpy as np

from casa.data.readers.units import frame_rate

SECONDS = {"time": 1.0, "milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}
_TIME_OF_DAY = re.compile(r"(?:(\d\d?):)?(\d\d?):(\d\d(?:[.,]\d+)?)(?![:\d.,])")
_USUAL_RATES = (5, 250)


class Event(NamedTuple):
    frame: int
    name: str
    subject: str = ""


def event_at(elapsed: float, first: int, label: str, side: str = "", subject: str = "") -> Event:
    """`elapsed` counts frames from the capture's frame 1, also in a file that starts at `first`."""
    told = side.lower() in ("", "general") or label.lower().startswith(side.lower())
    name = label if told else f"{side} {label}".strip()
    return Event(round(elapsed) - max(first - 1, 0), name or "event", subject)


def seconds_of_day(cells: list[str]) -> np.ndarray | None:
    """From cells like 10:00:00.033, with or without a date; None if some are not like that."""
    matches = [match for match in map(_TIME_OF_DAY.search, cells) if match]
    if len(matches) < len(cells):
        return None
    parts = [[float(part.replace(",", ".")) for part in match.groups("0")] for match in matches]
    return np.unwrap(np.array(parts) @ (3600, 60, 1), period=24 * 3600)


def frames_by_time(times: np.ndarray) -> np.ndarray:
    """Rows of one time share a frame, and a longer step than usual skips frames."""
    moments, frames = np.unique(times, return_inverse=True)
    steps = np.diff(moments)
    if not len(steps):
        return frames
    usual = np.sort(steps)[(len(steps) - 1) // 2]
    ratios = steps / steps[np.abs(steps / usual - 1) < 0.5].mean()
    # Rounded times make many steps look double, and a late frame is followed by an early one.
    least = 1.75 if (ratios > 1.75).mean() < 0.1 else 2.5
    late = np.r_[ratios[1:], 1] < 0.5
    counts = np.where((ratios >= least) & ~late, np.minimum(ratios, 1e12).round(), 1)
    return np.r_[0, counts.cumsum()].astype(np.int64)[frames]


def frames_by_person(people: np.ndarray) -> np.ndarray:
    """With no clock to go by, a frame ends when one of its people comes again."""
    frames, present, frame = [], set[int](), 0
    for person in people.tolist():
        if person in present:
            frame, present = frame + 1, set()
        present.add(person)
        frames.append(frame)
    return np.array(frames)


def rate_of(frames: np.ndarray, times: np.ndarray, role: str) -> tuple[float | None, list[str]]:
    """The frame rate, and a note if the time's unit had to be inferred or could not be."""
    timed = np.isfinite(times)
    if not timed.any():
        return None, []
    count, span = float(np.ptp(frames[timed])), float(np.ptp(times[timed]))
    rate = frame_rate(count, span * SECONDS[role])
    if not rate or rate > 1 or role != "time":
        return rate or None, []
    advice = "Name its unit, as in time_ms or time_us, or give fps in events.csv"
    for unit, seconds in SECONDS.items():
        if _USUAL_RATES[0] <= (rate := frame_rate(count, span * seconds) or 0) <= _USUAL_RATES[1]:
            return rate, [f"its time is taken as {unit}, which gives {rate:g} fps"]
    return None, [
        f"its time rises by {span / count:g} a frame, which gives no frame rate. {advice}"
    ]
