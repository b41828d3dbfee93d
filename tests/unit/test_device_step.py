"""What a GPU needs of a step, as far as it can be checked without one."""

import pytest
import torch

from casa.augment import Augmenter
from casa.batches.batch import Batch, pack
from casa.config import RECIPES, resolve
from casa.data import load_dataset
from casa.data.demo import demo_dataset
from casa.losses.total import Loss
from casa.model import kernels
from casa.model.kernels import dense
from casa.training.optimizer import Optimizer
from casa.training.run import Run
from casa.training.shapes import Ladder, shards
from standins import write_authors, write_models, write_vposer

DEMO = demo_dataset(recordings=16, frames=40)
SMALL = {
    "model.width": 12,
    "train.batch_size": 6,
    "train.device": "cpu",
    "train.precision": "float32",
}


def gradient(loss, weights, buffer, shape):
    weights = weights.detach().requires_grad_()
    return torch.autograd.grad(loss(weights, Batch.over(buffer, shape)), weights)[0]


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_gpus_fixed_shape_gives_the_gradient_of_the_cpus_shards(recipe, monkeypatch):
    run = Run(DEMO, resolve(SMALL | {"recipe": recipe}))
    views, loss, weights = run.sampler.draw(0), run.engine.loss, run.optimizer.weights
    pieces = shards(views, run.sampler, 1)
    wanted = sum(
        gradient(loss, weights, pack(views, shape, first), shape) for first, shape in pieces
    )

    monkeypatch.setattr(kernels, "fused", dense)
    shape = Ladder(run.sampler, tight=True).shape(views)
    assert shape.rows > views.lengths.sum()
    got = gradient(loss, weights, pack(views, shape), shape)
    assert (got - wanted).abs().max() < 1e-3 * wanted.abs().max()


def test_a_run_needs_few_shapes():
    sampler = Run(DEMO, resolve(SMALL | {"recipe": "paper", "train.batch_size": 64})).sampler
    ladder = Ladder(sampler, tight=False)
    assert len({ladder.shape(sampler.draw(step)) for step in range(500)}) <= 3


def step_without_values(run):
    """Tensors on the meta device hold no values, so a step that reads one back raises."""
    meta = torch.device("meta")
    augmenter = Augmenter(run.dataset, run.corpus, run.config, run.sampler.longest, meta)
    matrices = run.network.layout.matrices()
    optimizer = Optimizer(run.config.train, run.optimizer.weights.to(meta), matrices)
    views = run.sampler.draw(0)
    shape = Ladder(run.sampler, tight=True).shape(views)
    loss, weights = Loss(run.config, augmenter), optimizer.weights.bfloat16()
    found = gradient(loss, weights, pack(views, shape).to(meta), shape).float()
    optimizer.update(found.sum(), found, optimizer.rates(0).to(meta))
    return found


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_step_reads_no_value(recipe):
    run = Run(DEMO, resolve(SMALL | {"recipe": recipe}))
    assert step_without_values(run).shape == run.optimizer.weights.shape


def test_a_step_through_a_body_model_reads_no_value(tmp_path):
    write_models(tmp_path)
    write_vposer(tmp_path / "vposer.ckpt")
    (tmp_path / "data").mkdir()
    write_authors(tmp_path / "data", "squat", "smpl")
    files = {"body.models": tmp_path, "body.vposer": tmp_path / "vposer.ckpt"}
    dataset = load_dataset(tmp_path / "data", str(tmp_path))
    run = Run(dataset, resolve(SMALL | files | {"recipe": "paper"}))
    assert step_without_values(run).shape == run.optimizer.weights.shape
