"""The look that all of a report's figures share, and how they become bytes."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from casa_tune.reporting.tables import plain

INK, MUTED, FAINT = "#1f2933", "#66727f", "#dde2e7"
VERDICT_COLOURS = {"helps": "#00795c", "hurts": "#c8431b"}
SERIES = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#7a5195", "#8c8c3c")
LONGEST_LABEL = 56

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a `$` in a name is a dollar
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "casa",
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.titlesize": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "text.color": INK,
    "axes.labelcolor": INK,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": FAINT,
    "legend.frameon": False,
}


def picture(format: str, draw: Callable[..., None], *arguments: Any) -> bytes:
    """The `svg` or `png` of what `draw(figure, *arguments)` puts on a new figure."""
    content = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # browsers have more fonts
        figure = Figure(layout="constrained")
        draw(figure, *arguments)
        figure.savefig(content, format=format, dpi=120, metadata={"Date": None})
    return content.getvalue()


def label(name: Any) -> str:
    text, half = plain(name), LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
