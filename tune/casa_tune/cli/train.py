"""`casa train`, `casa evaluate` and `casa settings`: one model, with no Ray or MLflow."""

from __future__ import annotations

import json
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from casa.errors import InputError, SettingError
from casa.util import file_kinds
from casa_tune.cli.common import (
    FILE,
    open_model,
    plugin_option,
    quick_option,
    set_option,
    store_option,
)

if TYPE_CHECKING:
    from casa.training.run import Run

_dataset_option = click.option(
    "--data", required=True, metavar="PATH", help="A dataset file, a folder of recordings, or demo."
)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
# A trained model fixes everything else.
_EVALUATION_KEYS = ("eval.", "body.models", "data.action", "data.validation")


@click.command()
@_dataset_option
@click.option("--out", required=True, type=FILE, help="The checkpoint, a .safetensors file.")
@set_option
@plugin_option
@quick_option
@click.option("--objective", metavar="METRIC", help="What the checkpoint is chosen on.")
@store_option
@_json_option
def train(
    data: str,
    out: Path,
    settings: dict[str, str],
    plugins: tuple[str, ...],
    quick: bool,
    objective: str | None,
    store: str | None,
    as_json: bool,
) -> None:
    """Train one model, and save its checkpoint."""
    from casa.config import QUICK, resolve
    from casa.config.quick import shrunk
    from casa.data import load_dataset
    from casa.data.outputs import Output

    started = time.perf_counter()
    config = resolve(
        shrunk(settings, QUICK.keys() - settings.keys()) if quick else settings, plugins
    )
    if config.train.init:
        from casa_tune.plan.keys import read_initial
        from casa_tune.store import open_store

        config = replace(config, initial=read_initial(config.train.init, open_store(store)))
    output = Output(out, file_kinds.CHECKPOINT, [data, *plugins])
    dataset = load_dataset(data, config.body.models)

    from casa.training.findings import in_words
    from casa.training.rehearsal import rehearse_training
    from casa.training.run import Run

    rehearse_training(config, dataset)
    run = Run(dataset, config, objective)
    _show_training(run)
    model = run.best()
    output.write(model.to_bytes())
    seconds, ms_per_step = time.perf_counter() - started, 1000 * (run.step_seconds or 0)
    if as_json:
        timing = {"steps": run.steps_done, "seconds": seconds, "ms_per_step": ms_per_step}
        chosen = {"objective": run.objective, "score": run.best_score, "best_step": run.best_step}
        about = {name: model.info[name] for name in ("pose_prior", "found")}
        click.echo(json.dumps(timing | chosen | about))
        return
    click.echo(f"{run.steps_done} steps in {seconds:.0f} s ({ms_per_step:.1f} ms a step)")
    for sentence in in_words(model.info["found"]):
        click.echo(sentence)
    score = "n/a" if run.best_score is None else f"{run.best_score:.3g}"
    click.echo(f"Saved step {run.best_step} to {out}: validation {run.objective} {score}")


def _show_training(run: Run) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from casa.training.loop import drive

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("training", total=run.config.train.steps)
        for _, error in drive([run]):
            if error:
                raise error
            best = "" if run.best_score is None else f", best {run.objective} {run.best_score:.3g}"
            progress.update(task, completed=run.steps_done, description=f"training{best}")


@click.command()
@click.argument("model")
@_dataset_option
@set_option
@plugin_option
@click.option("--online", is_flag=True, help="Embed each frame from the frames so far only.")
@click.option("--split", type=click.Choice(["test", "validation"]), default="test")
@store_option
@_json_option
def evaluate(
    model: str,
    data: str,
    settings: dict[str, str],
    plugins: tuple[str, ...],
    online: bool,
    split: str,
    store: str | None,
    as_json: bool,
) -> None:
    """Score MODEL: a checkpoint, models:/NAME@ALIAS, clock, pose or motion."""
    from casa.aligner.baselines import BASELINES, baseline
    from casa.config import coerce, resolve
    from casa.config.parsing import override
    from casa.data import load_dataset
    from casa.metrics import metrics_of, scoring
    from casa.training.fitting import choose_objective, prepared
    from casa.training.key import scoring_settings
    from casa_tune.cli.worst import worst_recordings

    aligner = open_model(model, store, plugins)
    own, given = aligner.config, settings | ({"eval.online": "on"} if online else {})
    if model in BASELINES:
        config = resolve(given, plugins)
    else:
        values = {key: coerce(key, value, own.plugins) for key, value in given.items()}
        for key, value in values.items():
            free = key.startswith(_EVALUATION_KEYS) or key in scoring_settings(own)
            if value != own.get(key) and not free:
                raise SettingError(
                    key, f"{key} was fixed when {model} was trained, at {own.get(key)}"
                )
        config = override(own, values)
    dataset = load_dataset(data, config.body.models)
    if model in BASELINES:
        aligner = baseline(model, dataset, config)
    if not getattr(prepared(dataset, config.data)[0], split):
        raise InputError(f"{dataset.name} has no test recordings; try --split validation")
    scored = scoring.scored_split(aligner, dataset, config, split)
    if as_json:
        click.echo(json.dumps(scored.scores))
        return
    for name, score in scored.scores.items():
        click.echo(f"{name:24}{'n/a' if score is None else f'{score:.3f}':>8}")
    objective = aligner.info.get("objective", "")
    if scored.scores.get(objective) is None:
        objective = choose_objective(config, dataset)
    for line in worst_recordings(scored, objective, metrics_of(config), dataset):
        click.echo(line)


@click.command("settings")
@click.option("--recipe", metavar="NAME", help="Show this recipe's values, not the default's.")
@plugin_option
@click.option("--markdown", is_flag=True, help="Print a Markdown table.")
def list_settings(recipe: str | None, plugins: tuple[str, ...], markdown: bool) -> None:
    """List every setting, with its value in a recipe."""
    from casa.config import flatten, resolve
    from casa.config.declared import all_settings

    config = resolve({"recipe": recipe} if recipe else {}, plugins)
    values = flatten(config)
    if markdown:
        click.echo("| setting | value | meaning |\n|---|---|---|")
    for key, each in all_settings(config.plugins).items():
        allowed = list(config.components(each.allow)) if isinstance(each.allow, str) else each.allow
        about = each.help + (
            f" Choices: {', '.join(map(str, allowed))}." if isinstance(allowed, list) else ""
        )
        value = json.dumps(values[key])
        click.echo(
            f"| `{key}` | `{value}` | {about} |" if markdown else f"{key:27} {value:13} {about}"
        )


COMMANDS: list[click.Command] = [train, evaluate, list_settings]
