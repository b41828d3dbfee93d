"""Each loss against its paper's equations, written frame by frame."""

import itertools
import math

import pytest
import torch

from casa.losses.lav import lav, soft_dtw
from casa.losses.sal import shuffle_and_learn
from casa.losses.sampled import sample_frames
from casa.losses.tcc import tcc
from casa.losses.tcn import nearby_frames, tcn

B, T, E = 3, 6, 4
LENGTHS = torch.tensor([40, 25, 90])


def uniform(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(len(shape)))


FRAMES = sample_frames(uniform(B, T), LENGTHS)


@pytest.fixture
def z():
    return (uniform(B, T, E) * 2 - 1).double().requires_grad_()


def assert_same(fast, naive, z):
    torch.testing.assert_close(fast, naive, rtol=1e-5, atol=1e-7)
    gradients = [torch.autograd.grad(loss, z, retain_graph=True)[0] for loss in (fast, naive)]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-6)
    assert gradients[0].abs().sum() > 0


def distance(a, b):
    return (a - b).square().sum()


def naive_soft_dtw(cost, gamma):
    total = {}
    for i, j in itertools.product(*map(range, cost.shape)):
        before = [total[cell] for cell in ((i - 1, j), (i, j - 1), (i - 1, j - 1)) if cell in total]
        best = -gamma * sum((-value / gamma).exp() for value in before).log() if before else 0
        total[i, j] = cost[i, j] + best
    return total[i, j]


def test_tcc(z):
    def weights(point, sequence):
        return torch.stack([-distance(point, frame) / E / 0.1 for frame in sequence]).softmax(0)

    terms = []
    for b, i in itertools.product(range(B), range(T)):
        u, v, time = z[b], z[b - 1], FRAMES[b] / LENGTHS[b]
        beta = weights(weights(u[i], v) @ v, u)
        mean = (beta * time).sum()
        variance = (beta * (time - mean) ** 2).sum() + 1e-8
        terms.append((time[i] - mean) ** 2 / variance + 0.001 * variance.log())
    assert_same(tcc(z, FRAMES, LENGTHS), sum(terms) / len(terms), z)


@pytest.mark.parametrize("shape", [(5, 5), (3, 7), (7, 3), (1, 4), (4, 1), (1, 1)])
def test_soft_dtw(shape):
    cost = uniform(2, *shape).double().requires_grad_()
    naive = torch.stack([naive_soft_dtw(matrix, 0.1) for matrix in cost])
    assert_same(soft_dtw(cost, 0.1).sum(), naive.sum(), cost)


def test_lav(z):
    unit = z / z.norm(dim=-1, keepdim=True)

    def contrastive_idm(b):
        total = 0
        for i, j in itertools.product(range(T), repeat=2):
            gap = abs(int(FRAMES[b, i] - FRAMES[b, j]))
            weight, d = 1 + (gap / int(LENGTHS[b])) ** 2, distance(unit[b, i], unit[b, j])
            far = gap > max(10, 3 * int(LENGTHS[b]) / T)
            total += weight * max(0, 2 - d) if far else d / weight
        return total

    def pair(a, b):
        cost = torch.stack([distance(x, y) for x in unit[a] for y in unit[b]]).view(T, T)
        return (naive_soft_dtw(cost, 0.1) + 0.5 * (contrastive_idm(a) + contrastive_idm(b))) / T

    assert_same(lav(z, FRAMES, LENGTHS), sum(pair(b, b - 1) for b in range(B)) / B, z)


def test_tcn(z):
    anchors, positives = z[:, :3], z[:, 3:]
    terms = [
        (1 + sum((a[i] @ p[j] - a[i] @ p[i]).exp() for j in range(3) if j != i)).log()
        + 0.002 / 4 * (a[i] @ a[i] + p[i] @ p[i])
        for a, p in zip(anchors, positives, strict=True)
        for i in range(3)
    ]
    assert_same(tcn(anchors, positives), sum(terms) / len(terms), z)


def test_shuffle_and_learn(z):
    draws, classifier = uniform(B, 8, T + 3), torch.nn.Linear(3 * E, 2).double()
    terms = []
    for recording, row in itertools.product(range(B), range(8)):
        *keys, backwards, shuffled, early = draws[recording, row].tolist()
        five = sorted(sorted(range(T), key=keys.__getitem__)[:5], reverse=backwards < 0.5)
        a, b, c, d, e = five
        middle = (a if early < 0.5 else e) if shuffled < 0.75 else c
        in_order = b < middle < d or b > middle > d
        logits = classifier(z[recording, [b, middle, d]].flatten())
        terms.append(-logits.log_softmax(0)[0 if in_order else 1])
    assert_same(shuffle_and_learn(z, classifier, draws), sum(terms) / len(terms), z)


def test_sampled_frames_are_ordered_and_inside_the_recording():
    lengths = torch.tensor([1, 3, 20, 4000])
    for draws in (torch.zeros(4, 20), uniform(4, 20), torch.full((4, 20), 1 - 2**-24)):
        frames = sample_frames(draws, lengths)
        assert (
            (frames.diff() >= 0).all() and (frames >= 0).all() and (frames < lengths[:, None]).all()
        )
        assert frames[3, 0] <= 200 and frames[3, -1] >= 3800
    anchors = torch.full((1, 200), 9)
    assert nearby_frames(anchors, uniform(1, 200)).unique().tolist() == [4, 5, 6, 7, 8]


@pytest.mark.parametrize("scale", [0, 1000])
@pytest.mark.parametrize("loss", [tcc, lav])
def test_collapsed_and_huge_embeddings_stay_finite_in_float32(loss, scale):
    z = (scale * uniform(B, 20, E)).requires_grad_()
    value = loss(z, sample_frames(uniform(B, 20), LENGTHS), LENGTHS)
    value.backward()
    assert math.isfinite(value.item()) and z.grad.isfinite().all()
