"""Figures of the numbers: the forest plot, the grid's heatmap and the training curves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from casa_tune.reporting.drawing import INK, MUTED, SERIES, VERDICT_COLOURS, label
from casa_tune.reporting.model import Row, Section
from casa_tune.reporting.stats import Interval, mean_of_known
from casa_tune.reporting.tables import VERDICT_WORDS
from casa_tune.reporting.tables import figure as written

History = Sequence[Mapping[str, Any]]
MOST_WRITTEN_CELLS = 120


def forest(figure: Figure, rows: Sequence[Row], section: Section) -> None:
    objective, digits = section.objective, section.digits[section.objective]
    figure.set_size_inches(10, 1.0 + 0.36 * len(rows))
    axes = figure.subplots()
    axes.axvline(0, color=INK, linewidth=0.9)
    for place, row in enumerate(rows):
        difference = row.test.difference[objective]
        colour = VERDICT_COLOURS.get(row.finding.verdict or "", MUTED)
        if difference.low is not None and difference.high is not None:
            axes.hlines(place, difference.low, difference.high, colors=colour, linewidth=2)
        seeds = np.full(len(row.by_seed), place + 0.22)
        axes.plot(row.by_seed, seeds, ".", color=colour, alpha=0.55, markeredgewidth=0)
        axes.plot(np.mean(row.by_seed), place, "o", color=colour, markersize=7)
        said = row.finding.verdict or "no verdict"
        text = f"{written(difference, digits, signed=True)}, {VERDICT_WORDS.get(said, said)}"
        axes.text(1.02, place, text, transform=axes.get_yaxis_transform(), va="center", c=colour)
    axes.set_yticks(range(len(rows)), [label(row.arm) for row in rows])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    sides = ("better", "worse") if section.scale.lower_is_better else ("worse", "better")
    axes.set_xlabel(f"change in test {objective}")
    for x, side, text in ((0, "left", f"← {sides[0]}"), (1, "right", f"{sides[1]} →")):
        note = axes.annotate(text, (x, 0), (0, -22), "axes fraction", "offset points")
        note.set(color=MUTED, va="top", ha=side)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
    axes.set_axisbelow(True)


def heatmap(figure: Figure, section: Section, grid: Mapping[str, Sequence[Any]]) -> None:
    """The first arm over the two settings of `grid`, averaged over any others of the spec's."""
    objective = section.objective
    (down, downs), (across, acrosses) = grid.items()
    cells: dict[tuple[int, int], list[Row]] = {}
    for row in section.rows:
        if row.cell.variant == section.rows[0].cell.variant:
            point = row.cell.point
            cells.setdefault((downs.index(point[down]), acrosses.index(point[across])), []).append(
                row
            )
    means = np.full((len(downs), len(acrosses)), np.nan)
    for place, rows in cells.items():
        means[place] = mean_of_known(
            np.array([r.test.metrics[objective].mean for r in rows], float)
        )

    figure.set_size_inches(min(10, 3 + 1.5 * len(acrosses)), min(8, 1.2 + 0.7 * len(downs)))
    axes = figure.subplots()
    colours = "viridis_r" if section.scale.lower_is_better else "viridis"
    image = axes.imshow(means, cmap=colours, aspect="auto")
    figure.colorbar(image, label=f"test {objective}")
    for (y, x), rows in cells.items():
        if any(row is section.best for row in rows):
            outline = Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, edgecolor="#e8112d", lw=2.5)
            axes.add_patch(outline).set(clip_on=False, zorder=3)
        if means.size > MOST_WRITTEN_CELLS or len(acrosses) > 12:
            continue
        text, ink = "no result", MUTED
        if np.isfinite(means[y, x]):
            whole = rows[0].test.metrics[objective] if len(rows) == 1 else Interval(means[y, x])
            text = written(whole, section.digits[objective]).replace(" ", "\n", len(acrosses) > 6)
            green = image.to_rgba(means)[y, x, 1]
            ink = INK if green > 0.6 else "white"
        axes.text(x, y, text, ha="center", va="center", color=ink)
    for axis, name, levels in ((axes.yaxis, down, downs), (axes.xaxis, across, acrosses)):
        shown = range(0, len(levels), -(-len(levels) // 12))
        axis.set_ticks(shown, [label(levels[index]) for index in shown])
        axis.set_label_text(label(name))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def curves(figure: Figure, histories: Mapping[str, Sequence[History]], section: Section) -> None:
    """Each arm's mean over seeds, in a band from its lowest seed to its highest."""
    figure.set_size_inches(10, 3.5 + 0.22 * -(-len(histories) // 2))
    loss, validation = figure.subplots(1, 2)
    handles = []
    for colour, seeds in zip(SERIES, histories.values(), strict=False):
        _draw_band(loss, seeds, "loss", colour)
        _draw_band(validation, seeds, f"val/{section.objective}", colour)
        handles += loss.plot([], [], color=colour, linewidth=2.5)
    for row, dashes in zip(section.baselines, (":", "--", "-."), strict=False):
        level = row.validation.metrics[section.objective].mean
        if level is not None:
            validation.axhline(level, color=MUTED, linestyle=dashes, linewidth=1)
            where = validation.get_yaxis_transform()
            validation.text(1.01, level, label(row.arm), transform=where, va="center", color=MUTED)
    for axes, title in ((loss, "training loss"), (validation, f"validation {section.objective}")):
        axes.set(title=title, xlabel="step")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.grid()
        low, high = axes.dataLim.intervaly
        if low > 0 and high > 5 * low:
            axes.set_yscale("log")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(NullFormatter())
    columns = 4 if max(map(len, histories)) < 24 else 2
    figure.legend(handles, map(label, histories), loc="outside lower center", ncols=columns)


def _draw_band(axes: Axes, seeds: Sequence[History], name: str, colour: str) -> None:
    series = [{e["step"]: e[name] for e in history if e.get(name) is not None} for history in seeds]
    steps = sorted({step for own in series for step in own})
    if not steps:
        return
    values = np.array([[own.get(step, np.nan) for step in steps] for own in series])
    values[~np.isfinite(values)] = np.nan
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    axes.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.plot(steps, mean_of_known(values), color=colour, marker="o" if len(steps) == 1 else "")
