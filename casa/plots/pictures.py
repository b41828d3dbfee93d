"""Still pictures of a dataset and of an alignment."""

from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from casa.data.dataset import Dataset, Recording
from casa.plots.figure import StickFigure, stick_figure
from casa.plots.match import draw_match
from casa.plots.pairing import Pairing, moments_of

# A name with dollar signs is text, not a formula.
_style = rc_context({"text.parse_math": False, "font.size": 9})
_SPLIT_COLOURS = {"train": "#a6cee3", "validation": "#b2df8a", "test": "#fdbf6f", None: "#dddddd"}
_EVENT_COLOURS = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])
_POSES = 8
_ROWS = 60
_PIXELS = 600


@_style
def alignment_picture(pairing: Pairing) -> Figure:
    """The distances between two recordings' frames with the path, beside matched poses."""
    figure = Figure((13, 4.6), layout="constrained")
    grid = figure.add_gridspec(2, 2, width_ratios=(1, 1.9))
    matrix = figure.add_subplot(grid[:, 0], title="Distance between frames (dark is near)")
    draw_match(matrix, pairing, _PIXELS)
    matrix.legend(loc="upper left")
    recordings, path = (pairing.a.recording, pairing.b.recording), pairing.path
    if len(path):
        bodies = [stick_figure(recording) for recording in recordings]
        pairs = path[_by_movement(bodies[0], path[:, 0])]
        for side, recording in enumerate(recordings):
            _pose_strip(figure.add_subplot(grid[side, 1]), recording, bodies[side], pairs[:, side])
    return figure


@_style
def dataset_picture(dataset: Dataset, summary: dict[str, Any]) -> Figure:
    """One recording's poses, each recording's gaps, events and split, and the gaps per joint."""
    chosen = np.unique(np.linspace(0, len(dataset.recordings) - 1, _ROWS).round().astype(int))
    worst = sorted(summary["missing_by_joint"].items(), key=lambda item: -item[1])[:_ROWS]
    worst = [(joint, share) for joint, share in worst if share][: max(12, len(chosen))]
    height = 1.4 + 0.16 * max(len(chosen), len(worst))
    figure = Figure((12, 2.4 + height), layout="constrained")
    grid = figure.add_gridspec(2, 2, height_ratios=(2.2, height), width_ratios=(4, 1))
    example = dataset.recordings[np.argmin([row["missing"] for row in summary["details"]])]
    body = stick_figure(example)
    frames = _by_movement(body, np.arange(len(example)))
    _pose_strip(figure.add_subplot(grid[0, :]), example, body, frames)
    timelines = figure.add_subplot(grid[1, 0] if worst else grid[1, :], xlabel="frame")
    timelines.set_title(f"{len(chosen)} of {len(dataset.recordings)} recordings of {dataset.name}")
    splits = [summary["details"][index]["split"] for index in chosen]
    handles = _timelines(timelines, [dataset.recordings[i] for i in chosen], splits, dataset)
    figure.legend(handles=handles, loc="outside lower center", ncols=7, frameon=False)
    if worst:
        bars = figure.add_subplot(grid[1, 1], xlabel="% of frames", title="Most gaps")
        bars.barh([joint for joint, _ in worst], [100 * share for _, share in worst], color="#555")
        bars.set_ylim(max(len(worst), len(chosen)) - 0.5, -0.5)
    return figure


def _timelines(
    axes: Axes, recordings: list[Recording], splits: list[str | None], dataset: Dataset
) -> list[Any]:
    moments = [moments_of(recording, dataset) for recording in recordings]
    names = dict.fromkeys(moment.name for own in moments for moment in own)
    colours = {name: _EVENT_COLOURS[place % 20] for place, name in enumerate(names)}
    for row, (recording, part) in enumerate(zip(recordings, splits, strict=True)):
        seen = np.isfinite(recording.positions[:, :, 0]).mean(1)
        shades = seen[None, :, None] * np.array(to_rgb(_SPLIT_COLOURS[part]))
        axes.imshow(shades, extent=(0, len(recording), row + 0.4, row - 0.4), aspect="auto")
        if own := moments[row]:
            axes.scatter(
                [m.frame for m in own], [row] * len(own), 16, [colours[m.name] for m in own]
            )
    axes.set(xlim=(0, max(map(len, recordings))), ylim=(len(recordings) - 0.5, -0.5))
    axes.set_yticks(range(len(recordings)), [recording.name[-40:] for recording in recordings])
    return [
        *(
            Patch(color=c, label=part)
            for part, c in _SPLIT_COLOURS.items()
            if part and part in splits
        ),
        Patch(color="#333333", label="darker: more joints missing"),
        *(
            Line2D([], [], color=colour, marker="o", linestyle="", label=f" {name}")
            for name, colour in colours.items()
        ),
    ]


def _by_movement(body: StickFigure, frames: np.ndarray) -> np.ndarray:
    """Places in `frames` with equal movement between them, so that pauses get no pictures."""
    stride = -(-len(frames) // 100)  # coarse steps, or jitter would count as movement
    steps = np.diff(body.points[frames[::stride]], axis=0)
    way = np.concatenate([[0], np.cumsum(np.sqrt(np.square(steps).sum((1, 2))) + 1e-9)])
    places = np.interp(np.linspace(0, way[-1], _POSES), way, stride * np.arange(len(way)))
    return places.round().astype(int)


def _pose_strip(axes: Axes, recording: Recording, body: StickFigure, frames: np.ndarray) -> None:
    poses = body.points[frames, :, :2]
    width = max(1.2, 2.1 * np.abs(poses[..., 0]).max())
    for place, (frame, pose) in enumerate(zip(frames, poses, strict=True)):
        points = pose + np.array([place * width, 0])
        colours = [body.colours[joint] for _, joint in body.bones]
        axes.add_collection(LineCollection([points[list(b)] for b in body.bones], colors=colours))
        axes.scatter(points[:, 0], points[:, 1], 5, body.colours)
        axes.text(
            place * width, -1.25, f"{frame}" if place else f"frame {frame}", ha="center", va="top"
        )
    axes.set(xlim=(-width / 2, (len(frames) - 0.5) * width), ylim=(-1.5, 1.3), aspect="equal")
    axes.set_title(recording.name + " (left blue, right orange)" * (len(set(body.colours)) > 1))
    axes.set_axis_off()
