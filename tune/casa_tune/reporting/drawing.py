"""The look that all of a report's charts share, and how they become bytes.

A chart is as wide as a column of a paper. At that size it also suits a phone, and two stand side by
side on a wider screen.
"""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from casa_tune.reporting.text import plain

WIDTH = 3.25  # inches: the narrowest of the usual columns
INK, MUTED, FAINT = "#1f2933", "#66727f", "#dde2e7"
VERDICT_COLOURS = {"helps": "#00795c", "hurts": "#c8431b"}
SERIES = ("#1f86c8", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#9467bd", "#8c8c3c")

_IN_THE_DARK = {
    INK: "#e3e7ec",
    MUTED: "#a0abb7",
    FAINT: "#39414b",
    VERDICT_COLOURS["helps"]: "#4cd0a8",
    VERDICT_COLOURS["hurts"]: "#ff8d66",
}
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a `$` in a name is a dollar
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "casa",
    "pdf.fonttype": 42,  # TrueType: publishers refuse Type 3
    "font.size": 7.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.titlesize": 7.5,
    "axes.titlepad": 3,
    "axes.labelpad": 2,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.axisbelow": True,
    "text.color": INK,
    "axes.labelcolor": INK,
    **{f"{axis}tick.color": MUTED for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
    **{f"{axis}tick.major.size": 2 for axis in "xy"},
    **{f"{axis}tick.major.pad": 2 for axis in "xy"},
    "grid.color": FAINT,
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.labelspacing": 0.25,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1,
    "legend.borderaxespad": 0,
}


@dataclass(frozen=True)
class Chart:
    name: str
    """Its part of a file's name."""
    title: str
    caption: str
    draw: Callable[[Figure], None]

    def pdf(self) -> bytes:
        return picture(self.draw, "pdf", transparent=True, metadata={"CreationDate": None})

    def svg(self) -> bytes:
        """On no background, and in lighter ink where the reader's system is dark."""
        text = picture(self.draw, "svg", transparent=True, metadata={"Date": None}).decode()
        used = re.compile(f"(fill|stroke): ({'|'.join(_IN_THE_DARK)})")
        text = used.sub(lambda found: f"{found[1]}: var(--c{found[2][1:]}, {found[2]})", text)
        dark = "".join(f"--c{light[1:]}: {colour};" for light, colour in _IN_THE_DARK.items())
        rule = f"@media screen and (prefers-color-scheme: dark) {{ svg {{ {dark} }} }}"
        return text.replace("</style>", f"{rule}</style>", 1).encode()


def picture(draw: Callable[[Figure], None], format: str, **options: Any) -> bytes:
    content = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # browsers have more fonts
        figure = Figure()
        draw(figure)
        figure.savefig(content, format=format, dpi=170, **options)
    return content.getvalue()


def frame(
    figure: Figure, height: float, left: float, bottom: float, right: float, top: float
) -> None:
    """Size a chart, with margins in inches. A layout engine would take longer than the drawing."""
    figure.set_size_inches(WIDTH, height)
    figure.subplots_adjust(left / WIDTH, bottom / height, 1 - right / WIDTH, 1 - top / height)


def label(name: Any, longest: int = 52) -> str:
    text, half = plain(name), longest // 2
    return text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"
