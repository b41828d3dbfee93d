"""`casa data info` and `casa data convert`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casa.errors import InputError
from casa.util import file_kinds
from casa_tune.cli.common import FILE, set_option

if TYPE_CHECKING:
    from casa.data import Dataset

_LISTED = 30
_confidence_option = click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    help="Detections under this are gaps.  [default: 0.2; DeepLabCut 0.6]",
)


@click.group()
def data() -> None:
    """Look at recordings, or gather them into one file."""


@data.command()
@click.argument("path")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every recording.")
@click.option("--plot", type=FILE, help="Draw poses, gaps, events and split: .png, .svg or .pdf.")
@_confidence_option
@set_option
def info(
    path: str,
    as_json: bool,
    plot: Path | None,
    min_confidence: float | None,
    settings: dict[str, str],
) -> None:
    """Show what casa understands of PATH: a file, a folder or demo."""
    from casa.config import resolve
    from casa.data import read_dataset
    from casa.data.outputs import Output
    from casa.preprocess.summary import summarize

    config = resolve(settings)
    picture = plot and Output(plot, file_kinds.PICTURE, [path])
    dataset = read_dataset(path, config.body.models, min_confidence)
    summary = summarize(dataset, config.data)
    if as_json:
        click.echo(json.dumps(summary))
    else:
        _print_overview(summary)
        _print_recordings(summary["details"])
    if picture:
        from casa.plots.pictures import dataset_picture

        with picture.draft() as draft:
            dataset_picture(dataset, summary).savefig(draft)


@data.command()
@click.argument("path")
@click.argument("out", type=FILE)
@click.option("--fps", type=float, help="The frame rate of recordings that state none.")
@click.option(
    "--joint-names",
    metavar="A,B,...",
    help="Name all the joints, in their order, or give a layout such as coco or h36m.",
)
@_confidence_option
@set_option
def convert(
    path: str,
    out: Path,
    fps: float | None,
    joint_names: str | None,
    min_confidence: float | None,
    settings: dict[str, str],
) -> None:
    """Write PATH as the dataset file OUT.npz, with positions and gaps as they are."""
    from casa.config import resolve
    from casa.data import load_dataset
    from casa.data.outputs import Output

    output = Output(out, file_kinds.DATASET, [path])
    dataset = load_dataset(path, resolve(settings).body.models, min_confidence)
    dataset = _completed(dataset, fps, joint_names)
    with output.draft() as draft, draft.open("wb") as file:
        dataset.save(file)
    frames = sum(map(len, dataset.recordings))
    click.echo(f"Wrote {out}: {len(dataset.recordings)} recording(s), {frames:,} frames")


def _completed(dataset: Dataset, fps: float | None, joint_names: str | None) -> Dataset:
    from dataclasses import replace

    from casa.data.readers.keypoints import LAYOUTS

    joints = tuple(map(str.strip, joint_names.split(","))) if joint_names else dataset.joints
    if joint_names and len(joints) == 1 < len(dataset.joints):
        if joint_names.lower() not in LAYOUTS:
            raise InputError(f"no layout is called {joint_names!r}: there are {', '.join(LAYOUTS)}")
        joints = LAYOUTS[joint_names.lower()]
    if not all(joints):
        raise InputError("--joint-names has an empty name")
    recordings = tuple(replace(r, joints=joints, fps=r.fps or fps) for r in dataset.recordings)
    return replace(dataset, joints=joints, recordings=recordings)


def _print_overview(summary: dict[str, Any]) -> None:
    import textwrap

    from casa.data.notes import in_brief

    lengths = [row["frames"] for row in summary["details"]]
    rates = sorted({row["fps"] or 0 for row in summary["details"]})
    worst = sorted(summary["missing_by_joint"].items(), key=lambda item: -item[1])[:3]
    most = ", ".join(f"{joint} {share:.0%}" for joint, share in worst if share)
    points = "; ".join(f"{k}: {' + '.join(v)}" for k, v in summary["landmarks"].items() if v)
    lines = {
        "recordings": summary["recordings"],
        "frames": f"{summary['frames']:,} ({min(lengths)} to {max(lengths)} a recording)",
        "fps": ", ".join(f"{rate:g}" if rate else "not stated" for rate in rates),
        "joints": f"{len(summary['joints'])} in {summary['dims']}D: {', '.join(summary['joints'])}",
        "not used": ", ".join(summary["unused_joints"]) or "none",
        "normalised by": summary["normalisation"] + (f" ({points})" if points else ""),
        "flip": "left and right are paired" if summary["flip"] else "none: no left and right pairs",
        "missing": f"{summary['missing']:.1%} of points" + (f" (most: {most})" if most else ""),
        "subjects": summary["subjects"] or "none named",
        "actions": ", ".join(summary["actions"]) or "none named",
        "events": ", ".join(summary["marks"] or summary["events"]) or "none",
        **({"steps": ", ".join(summary["phases"])} if summary["phases"] else {}),
        "labelled": f"{summary['labelled']} of {summary['recordings']}",
        "split": ", ".join(f"{count} {part}" for part, count in summary["split"].items()),
    }
    notes = in_brief(summary["notes"])
    wrapper = textwrap.TextWrapper(100, subsequent_indent=" " * 15, break_on_hyphens=False)
    for title, text in [*lines.items(), *(("note", note) for note in notes)]:
        click.echo(wrapper.fill(f"{title:15}{text}"))


def _print_recordings(details: list[dict[str, Any]]) -> None:
    rows = [
        row
        | {
            "fps": row["fps"] and f"{row['fps']:g}",
            "missing": f"{row['missing']:.1%}",
            "events": " ".join(str(frame) if frame >= 0 else "?" for frame in row["events"] or ()),
            "marks": None if row["events"] else len(row["marks"] or ()),
        }
        for row in details[:_LISTED]
    ]
    columns = [[key, *(str(row[key] or "") for row in rows)] for key in rows[0]]
    padded = [[cell.ljust(max(map(len, c))) for cell in c] for c in columns if any(c[1:])]
    click.echo("\n" + "\n".join("  ".join(cells).rstrip() for cells in zip(*padded, strict=True)))
    if len(details) > len(rows):
        click.echo(f"... and {len(details) - len(rows)} more; --json lists them all")


COMMANDS: list[click.Command] = [data]
