"""Two skeletons that play in step under a slider, as HTML that needs no other file."""

import base64
import html
import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from casa.plots.figure import stick_figure
from casa.plots.pairing import Pairing, Side

_UNIT = 100  # a coordinate is stored as one signed byte, in hundredths of the figure's radius
_DEFAULT_FPS = 30.0
_PIXELS = 72


def player_html(pairings: Sequence[Pairing], most_frames: int = 4_000) -> str:
    """A fragment that plays the first of `pairings`. A page may hold several.

    A button with `data-play="N"` in the same `section` switches to pairing N. Longer recordings
    and paths are thinned to `most_frames`.
    """
    sides = {side.recording: side for pairing in pairings for side in (pairing.a, pairing.b)}
    places = {recording: place for place, recording in enumerate(sides)}
    data = {
        "unit": _UNIT,
        "clips": [_clip(side, most_frames) for side in sides.values()],
        "scenes": [
            _scene(each, most_frames) | {"clips": [places[s.recording] for s in (each.a, each.b)]}
            for each in pairings
        ],
    }
    markup, script = (
        files("casa.plots").joinpath(name).read_text(encoding="utf-8")
        for name in ("player.html", "player.js")
    )
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return markup.replace("__SCRIPT__", script).replace("__DATA__", text)


def player_page(pairing: Pairing) -> str:
    title = html.escape(f"{pairing.a.recording.name} and {pairing.b.recording.name}, aligned")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta name="color-scheme" content="light dark"><title>{title}</title>'
        '<body style="font-family:system-ui,sans-serif;max-width:960px;margin:auto;padding:1em">'
        f'<h1 style="font-size:1.3em;overflow-wrap:anywhere">{title}</h1>'
        f"{player_html([pairing])}</body></html>"
    )


def _clip(side: Side, most_frames: int) -> dict[str, Any]:
    recording, figure = side.recording, stick_figure(side.recording)
    stride, dims = -(-len(recording) // most_frames), recording.positions.shape[2]
    points = (figure.points[::stride, :, :dims] * _UNIT).round().clip(-127, 127)
    return {
        "name": recording.name,
        "length": len(recording),
        "seconds": len(recording) / (recording.fps or _DEFAULT_FPS),
        "stride": stride,
        "dims": dims,
        "points": _packed(points.astype(np.int8)),
        "bones": figure.bones,
        "colours": figure.colours,
        "moments": side.moments,
    }


def _scene(pairing: Pairing, most_frames: int) -> dict[str, Any]:
    steps, carried = pairing.steps, pairing.carried
    even = np.linspace(0, len(steps) - 1, most_frames).round().astype(int)
    at_events = np.searchsorted(steps[:, 0], [event.frame for event in carried])
    distances = pairing.distances(_PIXELS)
    shades = 255 * (distances - distances.min()) / max(np.ptp(distances), 1e-12)
    return {
        "title": pairing.title,
        "steps": steps[np.union1d(even, at_events)].T.tolist(),
        "carried": carried,
        "shades": _packed(shades[::-1].astype(np.uint8)),
        "across": distances.shape[1],
    }


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(values.tobytes()).decode()
