"""The matching losses against dense versions, one pair at a time."""

import pytest
import torch

from casa.batches.batch import Batch, Shape, pack
from casa.config import resolve
from casa.data.demo import demo_dataset
from casa.losses.matching import matching_loss
from casa.training.run import Run

WIDTH, PAIRS = 8, 3


def naive(z, views, settings):
    cuts = views.lengths.tolist()
    rows, total = z.split(cuts), 0
    targets, weights = (
        torch.from_numpy(a).double().split(cuts) for a in (views.target, views.weight)
    )
    for view, own in enumerate(rows):
        other, target = rows[(view + PAIRS) % (2 * PAIRS)], targets[view]
        logits = own @ other.T / settings.temperature
        if settings.similarity == "distance":
            logits = -torch.cdist(own, other) / (settings.temperature * WIDTH**1.5)
        index = torch.arange(len(other)).double()
        if settings.kind == "regression":
            losses = (logits.softmax(1) @ index - target).square()
        else:
            nearest = target.float().round().long()
            losses = torch.nn.functional.cross_entropy(logits, nearest, reduction="none")
        total = total + losses @ weights[view]
    return total


@pytest.mark.parametrize("both_views", [False, True])
@pytest.mark.parametrize("similarity", ["distance", "cosine"])
@pytest.mark.parametrize("kind", ["regression", "contrastive"])
def test_loss_and_gradient(kind, similarity, both_views):
    settings = {"loss.kind": kind, "loss.similarity": similarity, "augment.both_views": both_views}
    config = resolve(settings | {"train.batch_size": PAIRS, "augment.vposer": False})
    sampler = Run(demo_dataset(recordings=8, frames=30), config).sampler
    views = sampler.draw(0)
    shape = Shape(PAIRS, views.lengths[:PAIRS].sum(), views.lengths.sum(), sampler.longest)
    raw = torch.randn(
        shape.rows, WIDTH, generator=torch.Generator().manual_seed(0)
    ).requires_grad_()
    z = torch.nn.functional.normalize(raw) if similarity == "cosine" else raw

    got = matching_loss(z, Batch.over(pack(views, shape), shape), config, WIDTH)
    wanted = naive(z.double(), views, config.loss)
    assert got.item() == pytest.approx(wanted.item(), rel=1e-3)
    gradient, expected = (torch.autograd.grad(x, raw, retain_graph=True)[0] for x in (got, wanted))
    assert (gradient - expected).abs().max() < 5e-3 * expected.abs().max()
