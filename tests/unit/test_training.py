import numpy as np
import pytest
import torch

from casa import evaluate, load_model, train
from casa.config import RECIPES, resolve
from casa.data.demo import demo_dataset
from casa.errors import Diverged, InputError
from casa.training.loop import drive
from casa.training.run import Run

DEMO = demo_dataset(recordings=16, frames=40)
SMALL = {
    "model.width": 12,
    "model.heads": 3,
    "model.depth": 1,
    "train.steps": 12,
    "train.batch_size": 4,
    "train.validations": 2,
    "train.device": "cpu",
}


def start(settings=None, dataset=DEMO):
    return Run(dataset, resolve(SMALL | (settings or {})))


def finish(run):
    while not run.done:
        run.step()
    return run


def curves(run):
    return [{k: v for k, v in entry.items() if k != "time"} for entry in run.history]


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe_lowers_its_loss(recipe):
    run = finish(
        start({"recipe": recipe, "train.steps": 120, "train.lr": 5e-3, "train.batch_size": 8})
    )
    losses = [entry["loss"] for entry in run.history]
    assert np.mean(losses[-25:]) < np.mean(losses[:10])


@pytest.mark.parametrize("recipe", ["paper", "robust", "sal"])
def test_a_resumed_run_ends_as_an_undisturbed_one(recipe):
    whole, broken, resumed = (start({"recipe": recipe}) for _ in range(3))
    for _ in range(7):
        broken.step()
    resumed.restore(broken.state())
    assert finish(resumed).best().to_bytes() == finish(whole).best().to_bytes()
    assert curves(resumed) == curves(whole)


def test_the_seed_alone_decides_the_result():
    threads, results = torch.get_num_threads(), []
    try:
        for count, seed in [(1, 0), (3, 0), (1, 1)]:
            torch.set_num_threads(count)
            torch.manual_seed(count)
            results.append(finish(start({"seed": seed, "train.batch_size": 64})).optimizer.weights)
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(results[0], results[1])
    assert not torch.equal(results[0], results[2])


def test_runs_driven_together_equal_single_ones_and_survive_a_neighbours_divergence():
    good, bad = start(), start({"recipe": "paper", "train.lr": 1e12})
    errors = [(run, error) for run, error in drive([bad, good]) if error]
    assert [(run, type(error)) for run, error in errors] == [(bad, Diverged)]
    assert good.best().to_bytes() == finish(start()).best().to_bytes()


def test_arms_share_their_first_weights_and_batches():
    full, cut = (
        start({"recipe": "paper"}),
        start({"recipe": "paper", "model.self_attention": False, "augment.flip": False}),
    )
    weights = [run.network.layout.unpack(run.optimizer.weights) for run in (full, cut)]
    assert weights[1].keys() < weights[0].keys()
    assert all(np.array_equal(value, weights[0][name]) for name, value in weights[1].items())
    np.testing.assert_array_equal(full.sampler.draw(5).time, cut.sampler.draw(5).time)


@pytest.mark.parametrize(
    "switch", ["positional_encoding", "self_attention", "cross_attention", "projection_head"]
)
def test_each_model_switch_changes_the_loss(switch):
    on, off = (
        finish(start({"recipe": "paper", f"model.{switch}": value})) for value in (True, False)
    )
    assert on.history[0]["loss"] != off.history[0]["loss"]


@pytest.mark.parametrize("switch", ["temporal", "translation", "flip", "angle", "vposer"])
def test_each_augmentation_acts_on_the_default_recipe(switch):
    assert curves(finish(start())) != curves(finish(start({f"augment.{switch}": False})))


@pytest.mark.parametrize("recipe", ["paper", "robust", "sal"])
def test_the_padding_of_the_weights_stays_zero(recipe):
    run = finish(start({"recipe": recipe}))
    layout, weights = run.network.layout, run.optimizer.weights
    assert torch.equal(layout.pack(layout.unpack(weights)), weights)


@pytest.mark.parametrize("recipe", ["paper", "robust"])
def test_bfloat16_follows_float32(recipe):
    runs = [
        finish(start({"recipe": recipe, "train.precision": p, "train.steps": 3}))
        for p in ("float32", "bfloat16")
    ]
    assert runs[1].history[0]["loss"] == pytest.approx(runs[0].history[0]["loss"], rel=0.03)
    assert runs[1].history[0]["loss"] != runs[0].history[0]["loss"]


def test_the_last_weights_are_kept_although_earlier_ones_scored_better(monkeypatch):
    def kept(keep):
        scores = iter([1.0, 2.0])
        monkeypatch.setattr(
            "casa.training.snapshot.score", lambda *_: {"event_error": next(scores)}
        )
        info = finish(start({"train.keep": keep})).best().info
        return info["step"], info["score"]

    assert (kept("best"), kept("last")) == ((6, 1.0), (12, 2.0))


def test_the_best_checkpoint_reproduces_its_validation_score():
    model = train(DEMO, SMALL | {"train.validations": 6, "train.keep": "best"})
    scores = evaluate(
        load_model(model.to_bytes()), DEMO, split="validation", metrics=["event_error"]
    )
    assert scores["event_error"] == model.info["score"]


def test_a_damaged_or_foreign_state_is_refused():
    run = start()
    state = run.state()
    with pytest.raises(InputError, match="cut short"):
        run.restore(state[:-9])
    with pytest.raises(InputError, match="checksum"):
        run.restore(state[:-2000] + bytes([state[-2000] ^ 1]) + state[-1999:])
    with pytest.raises(InputError, match="other settings"):
        start({"seed": 1}).restore(state)
