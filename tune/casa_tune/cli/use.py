"""Using a model: `casa embed`, `casa align` and `casa label`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from casa.errors import InputError
from casa.util import file_kinds
from casa_tune.cli.common import FILE, open_model, plugin_option, set_option, store_option

if TYPE_CHECKING:
    from casa.align.flexible import Match
    from casa.aligner.base import Aligner
    from casa.data import Dataset

_MOST = 0.95  # of a recording's frames


@click.command()
@click.argument("model")
@click.argument("recording")
@click.option("--out", required=True, type=FILE, help="A .npy file, frames x features.")
@set_option
@plugin_option
@store_option
def embed(
    model: str,
    recording: str,
    out: Path,
    settings: dict[str, str],
    store: str | None,
    plugins: tuple[str, ...],
) -> None:
    """Embed each frame of RECORDING: a file, an OpenPose folder or DATASET:NAME.

    MODEL is a checkpoint, models:/NAME@ALIAS, pose, motion or clock.
    """
    import numpy as np

    from casa.data import locate_recording
    from casa.data.outputs import Output

    output = Output(out, file_kinds.EMBEDDING, [model, recording])
    dataset, clip = locate_recording(recording, _body_models(settings))
    embedding = _open(model, dataset, settings, store, plugins).embed(clip)
    with output.draft() as draft:
        np.save(draft, embedding)
    click.echo(f"Wrote {out}: {len(embedding)} frames x {embedding.shape[1]} features")


@click.command()
@click.argument("model")
@click.argument("a")
@click.argument("b")
@click.option("--out", required=True, type=FILE, help="A .csv file of frame_a, frame_b.")
@click.option("--plot", type=FILE, help="A picture (.png, .svg, .pdf) or a player (.html).")
@click.option(
    "--method",
    type=click.Choice(["flexible", "dtw", "nearest"]),
    default="flexible",
    show_default=True,
    help="flexible follows repeated, skipped and reordered steps.",
)
@click.option(
    "--partial/--whole",
    default=None,
    help="Match by DTW: one as a part of the other, or both from end to end.",
)
@set_option
@plugin_option
@store_option
def align(
    model: str,
    a: str,
    b: str,
    out: Path,
    plot: Path | None,
    method: str,
    partial: bool | None,
    settings: dict[str, str],
    store: str | None,
    plugins: tuple[str, ...],
) -> None:
    """Match the frames of recordings A and B, each a file, an OpenPose folder or DATASET:NAME.

    MODEL is a checkpoint, models:/NAME@ALIAS, pose, motion or clock.
    """
    import numpy as np

    from casa.align import align as match
    from casa.aligner.baselines import BASELINES
    from casa.data import locate_recording
    from casa.data.merge import common_ground
    from casa.data.outputs import Output
    from casa.plots.pairing import Pairing, Side
    from casa.plots.player import player_page

    output = Output(out, file_kinds.ALIGNMENT, [model, a, b])
    plays = plot is not None and plot.suffix.lower() == ".html"
    shown = plot and Output(plot, file_kinds.PLAYER if plays else file_kinds.PICTURE)
    (source, first), (other, second) = (locate_recording(r, _body_models(settings)) for r in (a, b))
    dataset = common_ground(first, second) if model in BASELINES else source
    aligner = _open(model, dataset, settings, store, plugins)
    embeddings = aligner.embed_all([first, second])
    unplaced = [aligner.unplaced(embedding) for embedding in embeddings]
    if method == "flexible" and partial is None:
        found = aligner.match(embeddings[0], embeddings[1], (first, second))
        path, embeddings = found.path, embeddings if found.route.in_order else unplaced
        if remark := _remark(found, first.name, second.name):
            click.echo(remark, err=True)
    else:
        embeddings = unplaced if partial else embeddings
        method = "dtw" if method == "flexible" else method
        path = match(embeddings[0], embeddings[1], method, bool(partial))
    with output.draft() as draft:
        np.savetxt(draft, path, "%d", ",", header="frame_a,frame_b", comments="")
    pairing = Pairing(Side(first, source, embeddings[0]), Side(second, other, embeddings[1]), path)
    if shown and plays:
        shown.write(player_page(pairing))
    elif shown:
        from casa.plots.pictures import alignment_picture

        with shown.draft() as draft:
            alignment_picture(pairing).savefig(draft)
    if not len(path):
        click.echo(f"Wrote {out}: no frame of {first.name} has a match in {second.name}")
        return
    low, high = path.min(0), path.max(0)
    click.echo(
        f"Wrote {out}: frames {low[0]}-{high[0]} of {first.name} "
        f"match {low[1]}-{high[1]} of {second.name}"
    )


@click.command()
@click.argument("model")
@click.option("--data", required=True, metavar="PATH", help="A folder or a dataset file.")
@click.option("--out", required=True, type=FILE, help="A .csv file laid out as events.csv is.")
@set_option
@plugin_option
@store_option
def label(
    model: str,
    data: str,
    out: Path,
    settings: dict[str, str],
    store: str | None,
    plugins: tuple[str, ...],
) -> None:
    """Carry events or steps from the labelled recordings to the others, with a confidence.

    MODEL is a checkpoint, models:/NAME@ALIAS, pose, motion or clock.
    """
    from dataclasses import replace

    from casa.aligner import labeling
    from casa.data import load_dataset
    from casa.data.outputs import Output
    from casa.data.splits import of_action
    from casa_tune.cli.bars import progress_bar
    from casa_tune.cli.label_summary import summary

    output = Output(out, file_kinds.LABELS, [model, data])
    dataset = load_dataset(data, _body_models(settings))
    aligner = _open(model, dataset, settings, store, plugins)
    action = settings.get("data.action") or aligner.config.data.action
    if "data.action" in settings or (action in dataset.actions and len(dataset.actions) > 1):
        click.echo(f"Labelling the recordings of {action} only.", err=True)
        dataset = replace(dataset, recordings=of_action(dataset, action))
    with progress_bar() as progress:
        labels = labeling.label(aligner, dataset, progress)
    text = labeling.labels_csv(labels, dataset)
    output.write(text, "utf-8" if text.isascii() else "utf-8-sig")  # so that Excel sees UTF-8
    click.echo(f"Wrote {out}: " + "\n".join(summary(labels, dataset)))


def _remark(match: Match, a: str, b: str) -> str:
    """What the user should know of a flexible match."""
    own, other = match.shares
    shares = f"{own:.0%} of {a} matches {other:.0%} of {b}"
    if match.share_little:
        poorly = ", but hardly better than by chance" * (max(own, other) >= 0.5)
        return f"The recordings share little: {shares}{poorly}."
    if (count := len(match.stretches)) > 1:
        return f"Steps repeat, are skipped or change their order: {shares}, in {count} stretches."
    return f"One covers only part of the other: {shares}." if min(own, other) < _MOST else ""


def _body_models(settings: dict[str, str]) -> str | None:
    from casa.config import resolve

    return resolve(settings).body.models


def _open(
    name: str,
    dataset: Dataset,
    settings: dict[str, str],
    store: str | None,
    plugins: tuple[str, ...],
) -> Aligner:
    """A baseline takes its skeleton from `dataset` and the settings; a model brings its own."""
    from casa.aligner.baselines import BASELINES, baseline
    from casa.config import resolve

    if name in BASELINES:
        return baseline(name, dataset, resolve(settings))
    if fixed := set(settings) - {"body.models", "data.action"}:
        raise InputError(f"{min(fixed)} was fixed when {name} was trained")
    return open_model(name, store, plugins)


COMMANDS: list[click.Command] = [embed, align, label]
