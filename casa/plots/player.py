"""Two skeletons that play in step under a slider, as HTML that needs no other file."""

import html
import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from casa.data.dataset import Recording
from casa.plots.figure import stick_figure

_UNIT = 500  # coordinates are stored as whole numbers
_DEFAULT_FPS = 30.0


def player_html(
    a: Recording,
    b: Recording,
    path: np.ndarray,
    event_names: Sequence[str] = (),
    max_steps: int = 2_000,
) -> str:
    """A fragment that plays `path` [P, 2], thinned to `max_steps`. A page may hold several."""
    steps = path[np.unique(np.linspace(0, len(path) - 1, max_steps).round().astype(int))]
    seconds = max(
        (np.ptp(path[:, side]) + 1) / (r.fps or _DEFAULT_FPS) for side, r in enumerate((a, b))
    )
    data = {
        "unit": _UNIT,
        "seconds": float(seconds),
        "path": steps.tolist(),
        "clips": [_clip(r, steps[:, side], event_names) for side, r in enumerate((a, b))],
    }
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    template = files("casa.plots").joinpath("player.html").read_text(encoding="utf-8")
    return template.replace("__DATA__", text)


def player_page(
    a: Recording, b: Recording, path: np.ndarray, event_names: Sequence[str] = ()
) -> str:
    title = html.escape(f"{a.name} and {b.name}, aligned")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title>"
        '<body style="font-family:system-ui,sans-serif;max-width:960px;margin:auto;padding:2em">'
        f'<h1 style="font-size:1.3em">{title}</h1>'
        f"{player_html(a, b, path, event_names)}</body></html>"
    )


def _clip(recording: Recording, frames: np.ndarray, event_names: Sequence[str]) -> dict[str, Any]:
    figure = stick_figure(recording)
    shown = np.unique(frames)
    points = np.nan_to_num(figure.points[shown] * _UNIT).round().astype(int)
    events = [] if recording.events is None else recording.events.tolist()
    return {
        "name": recording.name,
        "length": len(recording),
        "solid": recording.positions.shape[2] == 3,
        "frames": dict(zip(shown.tolist(), points.reshape(len(shown), -1).tolist(), strict=True)),
        "joints": np.flatnonzero(np.isfinite(figure.points[0, :, 0])).tolist(),
        "bones": figure.bones,
        "colours": figure.colours,
        "events": [[name, frame] for name, frame in zip(event_names, events, strict=False)],
    }
