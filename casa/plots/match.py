"""The match matrix: distances between two recordings' frames, under the path and the events."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from casa.plots.pairing import Pairing

PATH, TRUE, UNMATCHED = "#ff9500", "#00b386", "#e8112d"
MOST_JUMPS = 40  # more than these hide the matches, as with nearest neighbours


def draw_match(axes: Axes, pairing: Pairing, pixels: int, longest_name: int = 56) -> None:
    """A runs across and B up. All that is drawn has a label, for a legend."""
    width, height = pairing.lengths
    extent = (-0.5, width - 0.5, -0.5, height - 0.5)
    distances = pairing.distances(pixels)
    axes.imshow(
        distances, "Blues_r", origin="lower", extent=extent, aspect="auto", interpolation="none"
    )
    matched = [stretch for stretch in pairing.stretches if stretch[0, 1] >= 0]
    if len(matched) > MOST_JUMPS:
        axes.plot(*pairing.path.T, ".", color=PATH, markersize=2, label="alignment")
    else:
        _draw_lines(axes, matched, color=PATH, linewidth=1.5, label="alignment")
        jumps = [np.stack([before[-1], after[0]]) for before, after in pairwise(matched)]
        _draw_lines(axes, jumps, color=PATH, linewidth=0.7, linestyle=":", label="jump")
    alone = [stretch[[0, -1]] * (1, 0) for stretch in pairing.stretches if stretch[0, 1] < 0]
    _draw_lines(axes, alone, color=UNMATCHED, linewidth=5, label="no match")
    if true := [(each.frame, each.true) for each in pairing.carried if each.true is not None]:
        size = 4.5 if len(true) < 20 else 2.5
        style: dict[str, Any] = {
            "color": TRUE,
            "markeredgecolor": "white",
            "markeredgewidth": size / 8,
        }
        style["zorder"] = 2 if len(true) < 20 else 1  # many would hide the path
        axes.plot(*np.transpose(true), "o", markersize=size, label="true events", **style)
    a, b = (side.recording.name[-longest_name:] for side in (pairing.a, pairing.b))
    axes.set(xlim=extent[:2], ylim=extent[2:], xlabel=f"frame of {a}", ylabel=f"frame of {b}")


def _draw_lines(axes: Axes, lines: list[np.ndarray], **style: Any) -> None:
    if lines:
        gap = np.full((1, 2), np.nan)
        joined = np.concatenate([part for line in lines for part in (line, gap)])
        axes.plot(*joined.T, solid_capstyle="butt", **style)
