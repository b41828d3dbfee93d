"""Charts of the numbers: the forest plot, the grid's heatmap and the training curves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from casa_tune.reporting.drawing import INK, MUTED, SERIES, VERDICT_COLOURS, frame, label
from casa_tune.reporting.model import Row, Section
from casa_tune.reporting.stats import Interval, mean_of_known
from casa_tune.reporting.text import figure as written
from casa_tune.reporting.wording import VERDICT_WORDS, with_unit

History = Sequence[Mapping[str, Any]]
MOST_WRITTEN_COLUMNS, MOST_WRITTEN_ROWS = 5, 16
MOST_TICKS, ROUND = 6, (1, 2, 5, 10)
LETTER, LINE = 0.063, 0.135  # inches
ACROSS = 54  # the letters in a line of a chart
_NOTE: dict[str, Any] = {"color": MUTED, "ha": "right", "zorder": 5}


def forest(figure: Figure, rows: Sequence[Row], section: Section) -> None:
    """Each arm's name and verdict stand over its line, which leaves the line the whole width."""
    objective, digits = section.objective, section.digits[section.objective]
    frame(figure, 0.5 + 0.33 * len(rows), 0.08, 0.46, 0.08, 0.02)
    axes = figure.subplots()
    beside = axes.get_yaxis_transform()
    for place, row in enumerate(rows):
        difference, verdict = row.test.difference[objective], row.finding.verdict or "no verdict"
        colour = VERDICT_COLOURS.get(verdict, MUTED)
        if difference.low is not None and difference.high is not None:
            axes.plot([difference.low, difference.high], [place] * 2, color=colour, linewidth=1.4)
        seeds = np.full(len(row.by_seed), place + 0.16)
        axes.plot(row.by_seed, seeds, ".", color=colour, alpha=0.6, markersize=4, mew=0)
        axes.plot(np.mean(row.by_seed), place, "o", color=colour, markersize=4)
        said = f"{written(difference, digits, signed=True)}, {VERDICT_WORDS.get(verdict, verdict)}"
        name = label(row.arm, ACROSS - 2 - len(said))
        axes.text(0, place - 0.24, name, transform=beside)
        axes.text(1, place - 0.24, said, transform=beside, ha="right", color=colour)
    places = np.arange(len(rows))
    axes.vlines(0 * places, places - 0.17, places + 0.4, color=INK, linewidth=0.7)
    axes.set(ylim=(len(rows) - 0.6, -0.65), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(MOST_TICKS, steps=ROUND))
    axes.set_xlabel(label(f"change in test {with_unit(section)}"))
    sides = ("better", "worse") if section.scale.lower_is_better else ("worse", "better")
    figure.text(0.02, 0, f"← {sides[0]}", color=MUTED, va="bottom")
    figure.text(0.98, 0, f"{sides[1]} →", color=MUTED, va="bottom", ha="right")
    axes.spines["left"].set_visible(False)


def heatmap(figure: Figure, section: Section, grid: Mapping[str, Sequence[Any]]) -> None:
    """The first arm over the two settings of `grid`, averaged over any others of the spec's."""
    objective = section.objective
    (down, downs), (across, acrosses) = sorted(grid.items(), key=lambda item: -len(item[1]))
    cells: dict[tuple[int, int], list[Row]] = {}
    for row in section.rows:
        if row.cell.variant == section.rows[0].cell.variant:
            place = downs.index(row.cell.point[down]), acrosses.index(row.cell.point[across])
            cells.setdefault(place, []).append(row)
    means = np.full((len(downs), len(acrosses)), np.nan)
    for place, rows in cells.items():
        own = [row.test.metrics[objective].mean for row in rows]
        means[place] = mean_of_known(np.array(own, float))

    spelled = len(acrosses) <= MOST_WRITTEN_COLUMNS and len(downs) <= MOST_WRITTEN_ROWS
    left = 0.24 + LETTER * max(len(label(level, 12)) for level in downs)
    frame(figure, min(0.55 + 0.34 * len(downs), 5 if spelled else 2.8), left, 0.33, 0.04, 0.18)
    axes = figure.subplots()
    colours = colormaps["viridis_r" if section.scale.lower_is_better else "viridis"]
    edges = (np.arange(len(levels) + 1) - 0.5 for levels in (acrosses, downs))
    mesh = axes.pcolormesh(*edges, means, cmap=colours)
    axes.set(ylim=(len(downs) - 0.5, -0.5), title=label(f"test {with_unit(section)}", 40))
    if not spelled:
        figure.colorbar(mesh, fraction=0.17, pad=0.03, aspect=25).ax.locator_params(nbins=5)
    for (y, x), rows in cells.items():
        if any(row is section.best for row in rows):
            outline = Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, edgecolor="#e8112d", lw=1.6)
            axes.add_patch(outline).set(clip_on=False, zorder=3)
        if not spelled:
            continue
        text, ink = "none", MUTED
        if np.isfinite(means[y, x]):
            whole = rows[0].test.metrics[objective] if len(rows) == 1 else Interval(means[y, x])
            text = written(whole, section.digits[objective]).replace(" ", "\n", len(acrosses) > 2)
            ink = "black" if mesh.to_rgba(means)[y, x, 1] > 0.6 else "white"
        axes.text(x, y, text, ha="center", va="center", color=ink)
    for axis, name, levels in ((axes.yaxis, down, downs), (axes.xaxis, across, acrosses)):
        names = [label(level, 12) for level in levels]
        most = MOST_WRITTEN_ROWS if axis is axes.yaxis else 44 // (max(map(len, names)) + 2)
        shown = range(0, len(levels), -(-len(levels) // most))
        axis.set_ticks(shown, [names[index] for index in shown])
        axis.set_label_text(label(name, 40))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def curves(
    figure: Figure, histories: Mapping[str, Sequence[History]], section: Section, name: str
) -> None:
    """Each arm's mean over seeds, in a band from its lowest seed to its highest."""
    best = section.best and len(histories) > 1 and section.best.arm
    names = [label(arm, 44) + " (best)" * (arm == best) for arm in histories]
    columns = int(np.clip(ACROSS // (max(map(len, names)) + 6), 1, 3))
    below = 0.38 + LINE * -(-len(names) // columns)
    frame(figure, 1.7 + below, 0.38, below, 0.1, 0.18)
    axes = figure.subplots()
    for colour, text, (arm, seeds) in zip(SERIES, names, histories.items(), strict=False):
        style = {"linewidth": 2, "zorder": 4} if arm == best else {"linewidth": 1, "zorder": 3}
        _draw_band(axes, seeds, name, color=colour, label=text, **style)
    low, high = axes.dataLim.intervaly
    if low > 0 and high > 5 * low:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.yaxis.set_major_locator(MaxNLocator(MOST_TICKS, steps=ROUND))
    if name != "loss":
        _draw_baselines(axes, section)
    title = "training loss" if name == "loss" else f"validation {with_unit(section)}"
    axes.set(title=label(title, 44), xlabel="step")
    axes.xaxis.set_major_locator(MaxNLocator(MOST_TICKS, steps=ROUND, integer=True))
    axes.grid()
    figure.legend(axes.lines[: len(names)], names, loc="lower center", ncols=columns)


def _draw_band(axes: Axes, seeds: Sequence[History], name: str, **style: Any) -> None:
    series = [{e["step"]: e[name] for e in history if e.get(name) is not None} for history in seeds]
    steps = sorted({step for own in series for step in own})
    values = np.array([[own.get(step, np.nan) for step in steps] for own in series], float)
    values[~np.isfinite(values)] = np.nan
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    axes.fill_between(steps, low, high, color=style["color"], alpha=0.13, linewidth=0)
    marker = "o" if len(steps) == 1 else ""
    axes.plot(steps, mean_of_known(values), marker=marker, markersize=3, **style)


def _draw_baselines(axes: Axes, section: Section) -> None:
    """A baseline gets a line if that leaves the curves half the chart, and else only its value."""
    low, high = axes.dataLim.intervaly
    room = (high - low) / 2
    beyond: dict[bool, list[str]] = {True: [], False: []}
    near = []
    for row in section.baselines:
        level = row.validation.metrics[section.objective].mean
        if level is not None and low - room <= level <= high + room:
            near.append((level, label(row.arm, 16)))
        elif level is not None:
            value = written(Interval(level), section.digits[section.objective])
            beyond[level > high].append(f"{label(row.arm, 16)} {value}")
    for index, (level, name) in enumerate(sorted(near)):
        axes.axhline(level, color=MUTED, linestyle="--", linewidth=0.7)
        place = 0.99 - 0.2 * (index % 4)  # so that the names of close lines stay apart
        axes.text(place, level, name, transform=axes.get_yaxis_transform(), **_NOTE, va="bottom")
    axes.set_ymargin(0.16)
    for above, names in beyond.items():
        if names:
            text = f"{', '.join(names)} {'↑' if above else '↓'}"
            y, side = (0.99, "top") if above else (0.01, "bottom")
            axes.text(0.99, y, text, transform=axes.transAxes, **_NOTE, va=side)
