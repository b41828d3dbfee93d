"""An arm's mean curves, for its parent run."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from casa_tune.tracking.layout import points

MOST_POINTS = 200
Curves = dict[str, list[tuple[int, float]]]


def mean_curves(histories: Iterable[list[dict[str, float]]], objective: str) -> Curves:
    """The loss and the validation objective, at each step over the seeds that reached it."""
    names = ("train/loss", f"val_curve/{objective}")
    values = {name: defaultdict[int, list[float]](list) for name in names}
    for history in histories:
        for name, value, _, step in points(history, None):
            if name in values:
                values[name][step].append(value)
    curves = {}
    for name, by_step in values.items():
        steps = sorted(by_step)[:: -(len(by_step) // MOST_POINTS + 1)][::-1]  # keeps the last
        curves[name] = [(step, fmean(by_step[step])) for step in steps]
    return curves
