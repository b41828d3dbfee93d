"""The GPU's engine and its control flow, on the stand-ins of `fake_cuda`."""

import math
from pathlib import Path

import pytest
import torch

import casa
import fake_cuda
from casa.config import RECIPES
from casa.errors import Diverged, InputError
from casa.training.cuda_engine import STREAMS
from casa.training.loop import drive
from device_steps import small_run

IDEAS = Path(casa.__file__).parents[1] / "ablations" / "ideas.py"
SHORT = {"train.steps": 8, "train.validations": 2, "model.depth": 1, "loss.cross_refreshes": 2}


def start(settings=None):
    return small_run(SHORT | fake_cuda.ON_FAKE_GPU | (settings or {}))


def finish(*runs):
    for _, error in drive(runs):
        if error:
            raise error
    return runs[0]


def outcome(run):
    curves = [{key: value for key, value in each.items() if key != "time"} for each in run.history]
    return curves, run.best().to_bytes()


@pytest.mark.parametrize("recipe", RECIPES)
def test_replayed_graphs_take_the_steps_of_the_eager_path(gpu, recipe):
    settings = {"recipe": recipe, "train.batch_size": 2, "train.validations": 1}
    graph, eager = start(settings), start(settings)
    eager.engine.replays = False
    graph.engine.ladder.lowest = eager.engine.ladder.lowest = -math.inf
    finish(graph, eager)
    assert 0 < gpu.captures < 8
    assert torch.equal(graph.optimizer.weights, eager.optimizer.weights)
    assert outcome(graph) == outcome(eager)


def test_runs_never_wait_for_the_gpu_and_give_its_memory_back(gpu):
    runs = [start({"seed": seed}) for seed in range(3)]
    finish(*runs)
    assert (gpu.captures, gpu.waits, gpu.graphs, gpu.emptied) == (3, 0, [], 3)
    assert [entry["step"] for entry in runs[1].history] == list(range(1, 9))
    assert outcome(runs[1]) == outcome(finish(start({"seed": 1})))
    assert runs[0].best().info["hardware"] == [
        {"device": "CPU", "precision": "float32", "step": "graph"}
    ]


def test_a_state_saved_during_any_wait_resumes_exactly(gpu):
    settings = {"train.steps": 5, "model.timeline": False}
    whole, states = start(settings), []
    while not whole.done:
        states += [whole.state() for _ in whole.stepping()]
    assert len(states) >= 4  # two links and two validations
    for state in states:
        resumed = start(settings)
        resumed.restore(state)
        assert outcome(finish(resumed)) == outcome(whole)


def test_a_loss_that_arrives_late_still_ends_a_diverged_run(gpu):
    bad = start({"recipe": "paper", "train.lr": 1e12, "train.steps": 100})
    assert [type(error) for _, error in drive([bad]) if error] == [Diverged]
    assert bad.steps_done < 20 and not gpu.graphs


def test_a_capture_that_runs_out_of_memory_leaves_nothing_behind(gpu, monkeypatch):
    run, neighbour = start(), start()
    first, update = run.optimizer.weights.clone(), run.optimizer.update

    def cramped(*arguments):
        if gpu.capturing:
            raise torch.OutOfMemoryError
        update(*arguments)

    monkeypatch.setattr(run.optimizer, "update", cramped)
    with pytest.raises(torch.OutOfMemoryError):
        run.step()
    assert not gpu.graphs and torch.equal(run.optimizer.weights, first)
    monkeypatch.setattr(run.optimizer, "update", update)
    assert outcome(finish(run, neighbour)) == outcome(neighbour)


def test_no_two_runs_share_a_stream(gpu):
    first = start({"recipe": "tcn"}).engine
    parts = first.loss, first.optimizer, first.sampler
    engines = [first, *(type(first)(*parts) for _ in range(STREAMS - 1))]
    assert len({engine.stream for engine in engines}) == STREAMS
    with pytest.raises(InputError, match="at most 32 runs"):
        type(first)(*parts)
    engines[7].close()
    assert type(first)(*parts).stream is engines[7].stream


def test_a_run_with_a_plugin_steps_eagerly(gpu):
    ideas = {"augment.occlude": True, "model.encoder": "transformer", "loss.smoothness": 0.1}
    settings = SHORT | fake_cuda.ON_FAKE_GPU | ideas
    run = finish(small_run(settings, IDEAS))
    assert gpu.captures == 0 and run.hardware[0]["step"] == "eager"
    assert outcome(run) == outcome(finish(small_run(settings, IDEAS)))
