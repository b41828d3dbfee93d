"""A step as a GPU takes it, in one piece and one of a few shapes, on any device."""

import torch

from casa.batches.batch import Batch, pack
from casa.config import resolve
from casa.data.demo import demo_dataset
from casa.training.run import Run
from casa.training.shapes import Ladder

DEMO = demo_dataset(recordings=16, frames=40)
SMALL = {
    "model.width": 12,
    "train.batch_size": 6,
    "train.device": "cpu",
    "train.precision": "float32",
}


def small_run(settings, plugins=()):
    return Run(DEMO, resolve(SMALL | settings, plugins))


def gradient(loss, weights, buffer, shape):
    weights = weights.detach().requires_grad_()
    return torch.autograd.grad(loss(weights, Batch.over(buffer, shape)), weights)[0]


def whole_gradient(run, dtype=torch.float32):
    views = run.sampler.draw(0)
    shape = Ladder(run.sampler, tight=True).shape(views)
    assert shape.rows > views.lengths.sum()
    return gradient(run.engine.loss, run.optimizer.weights.to(dtype), pack(views, shape), shape)
