"""Needs a GPU, and only torch, numpy, scipy, scikit-learn, numba and safetensors."""

import numpy as np
import pytest
import torch

from casa import load_model
from casa.config import RECIPES, resolve
from casa.data.demo import demo_dataset
from casa.model.kernels import fused
from casa.training import placement
from casa.training.loop import drive
from casa.training.run import Run
from kernel_checks import SHAPES, check_attention, check_match, check_norm

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
DTYPES = [torch.float32, torch.bfloat16]
SMALL = {"model.width": 60, "train.steps": 24, "train.batch_size": 8, "train.validations": 2}


DEMO = demo_dataset(recordings=16)


@pytest.fixture(params=[False, True], ids=["eager", "graph"])
def start(request):
    on_gpu = SMALL | {"train.device": "cuda", "train.gpu_kernels": request.param}
    return lambda settings: Run(DEMO, resolve(on_gpu | settings))


def finish(*runs):
    for _, error in drive(runs):
        if error:
            raise error
    return runs[0]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("width", "heads"), SHAPES)
def test_attention(width, heads, dtype):
    check_attention(fused, width, heads, "cuda", dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("flag", [False, True])
@pytest.mark.parametrize("width", [51, 75])
def test_norm_and_match(width, flag, dtype):
    check_norm(fused, width, flag, "cuda", dtype)
    check_match(fused, width, flag, "cuda", dtype)


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_gpu_takes_the_steps_that_the_cpu_takes(start, recipe):
    settings = {"recipe": recipe, "train.precision": "float32"}
    gpu, cpu = start(settings), start(settings | {"train.device": "cpu"})
    finish(gpu, cpu)
    losses = [[entry["loss"] for entry in run.history[:4]] for run in (gpu, cpu)]
    np.testing.assert_allclose(*losses, rtol=5e-3)


@pytest.mark.parametrize("recipe", ["paper", "robust"])
def test_neighbours_and_a_resume_change_nothing(start, recipe):
    settings = {"recipe": recipe}
    alone = finish(start(settings))
    shared = finish(*(start(settings | {"seed": seed}) for seed in range(3)))
    broken, resumed = start(settings), start(settings)
    for _ in range(13):
        broken.step()
    resumed.restore(broken.state())
    assert alone.best().to_bytes() == shared.best().to_bytes() == finish(resumed).best().to_bytes()


def test_a_step_reads_nothing_back(start):
    run = start({"train.steps": 10_000})
    views, rates = run.sampler.draw(0), run.optimizer.rates(0)
    run.engine.step(views, rates)
    before = run.engine.read(run.optimizer.weights).result()
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(20):
            run.engine.step(views, rates)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert (run.engine.read(run.optimizer.weights).result() != before).any()


def test_the_fast_step_passes_its_check_and_is_the_default():
    run = Run(DEMO, resolve(SMALL))
    run.step()
    assert run.hardware[0]["step"] == "graph", run.hardware


def test_runs_give_their_memory_back(start):
    def reserved():
        finish(*(start({"seed": seed}) for seed in range(4)))
        return torch.cuda.memory_reserved()

    # Eager runs leave a cuBLAS workspace on each of torch's 32 streams, once.
    sizes = [reserved() for _ in range(11)]
    assert sizes[-1] <= sizes[-3] + 2**24


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_run_stays_on_its_own_gpu(start):
    first, second = (finish(start({"train.device": f"cuda:{index}"})) for index in (0, 1))
    assert second.optimizer.weights.device.index == 1 and torch.cuda.current_device() == 0
    assert second.history[0]["loss"] == pytest.approx(first.history[0]["loss"], rel=1e-2)


def test_a_model_embeds_alike_on_the_gpu_and_the_cpu(start, monkeypatch):
    monkeypatch.setattr(placement, "_MOST_WEIGHTS_ON_CPU", 0)
    model, recording = finish(start({})).best(), DEMO.recordings[0]
    assert model.embedder.flat.is_cuda
    on_cpu = load_model(model.to_bytes()).embed(recording)
    np.testing.assert_allclose(model.embed(recording), on_cpu, atol=1e-2)
