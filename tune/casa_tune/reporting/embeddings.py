"""Charts of what models learned: t-SNE by phase, and match matrices with their paths."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from casa.data.dataset import Dataset, Recording
from casa.metrics.labels import phases_among
from casa.plots.match import draw_match
from casa.plots.pairing import Pairing, phase_name
from casa_tune.reporting.drawing import FAINT, MUTED, frame, label
from casa_tune.reporting.tsne import tsne

Embeddings = Mapping[str, np.ndarray]  # by the recording's name
TSNE_FRAMES = 400
MOST_COLOURS = 10
MOST_PIXELS = 200
LEGEND_HEIGHT = 0.8  # inches
LONGEST_TITLE = 23


def maps(
    figure: Figure, models: Mapping[str, Embeddings], recordings: Sequence[Recording], data: Dataset
) -> None:
    """Frames by phase or, without labels, by how far into their recording they lie."""
    phases = np.concatenate(phases_among(recordings))
    if phased := bool((phases >= 0).any()):
        names = [phase_name(data, phase) for phase in range(phases.max() + 1)]
    else:
        phases = np.concatenate([np.arange(len(r)) * 5 // len(r) for r in recordings])
        names = [f"{start} to {start + 20}% through" for start in range(0, 100, 20)]
    frames = np.random.default_rng(0).permutation(np.flatnonzero(phases >= 0))[:TSNE_FRAMES]
    kinds, counts = np.unique(phases[frames], return_counts=True)
    coloured = np.sort(kinds[np.argsort(-counts, kind="stable")[:MOST_COLOURS]])
    colours = colormaps["turbo" if phased else "viridis"](np.linspace(0.08, 0.92, len(coloured)))
    groups: list[tuple[str, Any, np.ndarray]] = [
        (label(names[kind], LONGEST_TITLE), colour, phases[frames] == kind)
        for kind, colour in zip(coloured, colours, strict=True)
    ]
    if (rest := ~np.isin(phases[frames], coloured)).any():
        groups.append(("other phases", MUTED, rest))

    panels = _panels(figure, models, margin=0.03, gap=0.14)
    for axes, embeddings in zip(panels, models.values(), strict=True):
        places = tsne(np.concatenate([embeddings[r.name] for r in recordings])[frames])
        for name, colour, own in groups:
            axes.plot(*places[own].T, "o", color=colour, markersize=2.2, mew=0, label=name)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color=FAINT)
    _legend(figure, panels, markerscale=2, labelspacing=0.15)


def matches(figure: Figure, pairings: Mapping[str, Pairing]) -> None:
    """One pair of recordings, as each model aligns it."""
    panels = _panels(figure, pairings, margin=0.36, gap=0.4)
    for axes, pairing in zip(panels, pairings.values(), strict=True):
        draw_match(axes, pairing, MOST_PIXELS, longest_name=13)
        axes.locator_params(nbins=3)
        axes.tick_params(axis="y", labelrotation=90)
    for axes in panels[1:2]:
        axes.set_ylabel("")
    _legend(figure, panels)


def match(figure: Figure, pairing: Pairing) -> None:
    frame(figure, 3.2, 0.48, 0.36, 0.08, 0.2)
    axes = figure.subplots()
    draw_match(axes, pairing, MOST_PIXELS, longest_name=36)
    axes.set_title("Distance (dark is near), path and true events")


def _panels(figure: Figure, titles: Mapping[str, Any], margin: float, gap: float) -> list[Axes]:
    """Three stand in a grid of two by two, with the legend last. Fewer have it below them."""
    rows = 2 if len(titles) > 2 else 1
    below = max(0.03, margin - 0.04) + LEGEND_HEIGHT * (rows == 1)
    frame(figure, 3.4 if rows == 2 else 1.7 + LEGEND_HEIGHT, margin, below, 0.06, 0.17)
    figure.subplots_adjust(wspace=gap - 0.06, hspace=gap + 0.02)
    return [
        figure.add_subplot(rows, 2, place, title=label(title, LONGEST_TITLE))
        for place, title in enumerate(titles, 1)
    ]


def _legend(figure: Figure, panels: Sequence[Axes], **style: Any) -> None:
    lines = {str(line.get_label()): line for axes in panels for line in axes.lines}
    if len(panels) > 2:
        style |= {"loc": "center left", "bbox_to_anchor": (0.52, 0.24)}
    else:
        style |= {"loc": "upper center", "ncols": 2}
        style["bbox_to_anchor"] = 0.5, LEGEND_HEIGHT / figure.get_figheight()
    figure.legend(lines.values(), lines, **style)
