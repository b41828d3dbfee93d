"""Figures of what a model learned: t-SNE by phase, and match matrices with their paths."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist

from casa.align import align
from casa.data.dataset import Recording
from casa.metrics.labels import events_of, phases_of
from casa_tune.reporting.drawing import FAINT, label

Embeddings = Mapping[str, np.ndarray]  # by the recording's name
Pair = tuple[Recording, Recording]
TSNE_FRAMES = 400
MOST_PIXELS = 300


def tsne(
    figure: Figure,
    models: Mapping[str, Embeddings],
    recordings: Sequence[Recording],
    event_names: Sequence[str],
) -> None:
    """Frames by phase or, without labels, by how far into their recording they lie."""
    from sklearn.manifold import TSNE

    phases = np.concatenate([phases_of(recording) for recording in recordings])
    phased = bool((phases >= 0).any())
    frames = np.flatnonzero(phases >= 0) if phased else np.arange(len(phases))
    frames = np.random.default_rng(0).permutation(frames)[:TSNE_FRAMES]
    if phased:
        values, count = phases[frames], int(phases.max()) + 1
        colours, norm = colormaps["turbo"], BoundaryNorm(np.arange(count + 1) - 0.5, 256)
    else:
        values = np.concatenate([np.linspace(0, 100, len(r)) for r in recordings])[frames]
        colours, norm = colormaps["viridis"], None

    figure.set_size_inches(10, 3.5)
    panels = figure.subplots(1, len(models), squeeze=False)[0]
    for axes, (name, embeddings) in zip(panels, models.items(), strict=True):
        points = np.concatenate([embeddings[recording.name] for recording in recordings])[frames]
        # Jitter keeps t-SNE defined for a model that has collapsed to one point.
        points = points + np.random.default_rng(0).normal(0, 1e-6, points.shape)
        layout = TSNE(perplexity=min(30, len(points) / 3), max_iter=330, angle=0.8, random_state=0)
        x, y = layout.fit_transform(points).T
        dots = axes.scatter(x, y, c=values, cmap=colours, norm=norm, s=14, linewidths=0)
        axes.set(title=label(name), xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color=FAINT)
    bar = figure.colorbar(dots, ax=panels, label=None if phased else "% of the recording")
    if phased:
        names = [f"phase {phase}" for phase in range(count)]
        if count <= len(event_names) + 1 > 1:
            names = [f"before {event_names[0]}", *(f"from {event}" for event in event_names)]
        shown = range(0, count, -(-count // 16))
        bar.set_ticks(shown, labels=[label(names[phase]) for phase in shown])
        bar.minorticks_off()


def matches(figure: Figure, models: Mapping[str, Embeddings], pairs: Sequence[Pair]) -> None:
    """A column for each model and a row for each pair of recordings."""
    figure.set_size_inches(0.6 + 3.1 * len(models), 0.3 + 2.9 * len(pairs))
    panels = figure.subplots(len(pairs), len(models), squeeze=False, sharey="row")
    for row, (a, b) in zip(panels, pairs, strict=True):
        for axes, embeddings in zip(row, models.values(), strict=True):
            _draw_match(axes, a, b, embeddings)
        row[0].set_ylabel(f"frame of {label(a.name)}")
    for axes, name in zip(panels[0], models, strict=True):
        axes.set_title(label(name))


def match(figure: Figure, embeddings: Embeddings, pair: Pair) -> None:
    """One pair, in fixed margins: a sweep draws many, and a layout pass doubles the time."""
    figure.set_size_inches(4.6, 4.4)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0.15, 0.12, 0.81, 0.8))
    _draw_match(axes, *pair, embeddings)
    axes.set(ylabel=f"frame of {label(pair[0].name)}", title="Distance, path and true events")


def _draw_match(axes: Axes, a: Recording, b: Recording, embeddings: Embeddings) -> None:
    first, second = embeddings[a.name], embeddings[b.name]
    distances = cdist(*(own[:: -(-len(own) // MOST_PIXELS)] for own in (first, second)))
    extent = (-0.5, len(b) - 0.5, -0.5, len(a) - 0.5)
    axes.imshow(distances, cmap="Blues_r", origin="lower", extent=extent, aspect="auto")
    path = align(first, second)
    axes.plot(path[:, 1], path[:, 0], color="#ffb000", linewidth=1.8)
    events = events_of([a, b])
    in_a, in_b = events[:, (events >= 0).all(axis=0)]
    axes.plot(in_b, in_a, "o", color="#e8112d", markeredgecolor="white", markersize=7)
    axes.set_xlabel(f"frame of {label(b.name)}")
