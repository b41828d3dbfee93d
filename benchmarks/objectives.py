"""How well the objectives that need no labels choose among varied models and the baselines.

    python benchmarks/objectives.py DATA... [--seed N] [--keep DIR]

Each objective chooses on the validation recordings. Its regret is the error of its choice on the
labelled test recordings, in % above the least error of any candidate. The error is event_error, or
100 - phase_agreement where steps recur. The labelled objective chooses too, for comparison.
--keep saves the models, and reuses those that are there.
"""

import argparse
from pathlib import Path

import casa
from casa.aligner.baselines import BASELINES, baseline
from casa.config import resolve
from casa.metrics import METRICS
from casa.training.fitting import choose_objective

OBJECTIVES = ["match_error", "cycle_error"]
SHORT = {"train.steps": 100}
UNCHECKED = SHORT | {"data.check_order": False, "augment.check_sides": False}
SMALL = SHORT | {"data.window": 128, "model.width": 60, "train.batch_size": 8, "train.lr": 2e-3}
PAPER = SMALL | {"model.depth": 1, "train.schedule": "cosine"}
MODELS = {
    "default": {},
    "quick": SHORT,
    "barely trained": {"train.steps": 5},
    "always flips and a timeline": UNCHECKED,
    "always a timeline": UNCHECKED | {"augment.flip": False},
    "always flips": SHORT | {"augment.check_sides": False, "model.timeline": False},
    "no context": SHORT | {"model.velocity": 0, "model.convolutions": 0, "model.depth": 0},
    "counts frames": SHORT | {"model.positional_encoding": True, "augment.temporal": False},
    "paper": PAPER | {"recipe": "paper"},
    "contrastive": PAPER | {"recipe": "contrastive"},
    "tcc": SMALL | {"recipe": "tcc"},
    "tcn": SMALL | {"recipe": "tcn"},
}


def candidates(dataset, seed, folder):
    for name in BASELINES:
        yield name, baseline(name, dataset, resolve())
    for name, settings in MODELS.items():
        path = folder and folder / f"{dataset.name}, {name}, seed {seed}.safetensors"
        if path and path.exists():
            yield name, casa.load_model(path)
            continue
        model = casa.train(dataset, settings | {"seed": seed, "train.validations": 1})
        if path:
            model.save(path)
        yield name, model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    for dataset in map(casa.load_dataset, options.data):
        truth, errors, scores = choose_objective(resolve(), dataset), {}, {}
        for name, model in candidates(dataset, options.seed, options.keep):
            value = casa.evaluate(model, dataset, metrics=[truth])[truth]
            errors[name] = value if truth == "event_error" else 100 - value
            scores[name] = casa.evaluate(
                model, dataset, split="validation", metrics=[*OBJECTIVES, truth]
            )
        best = min(errors, key=errors.get)
        print(f"{dataset.name}: the least error is {errors[best]:.2f}, of {best}")
        for objective in [*OBJECTIVES, truth]:
            chosen = min(scores, key=lambda name: METRICS[objective].loss(scores[name][objective]))
            regret = 100 * (errors[chosen] / errors[best] - 1)
            print(f"  {objective} chooses {chosen}: regret {regret:.0f}%", flush=True)


if __name__ == "__main__":
    main()
