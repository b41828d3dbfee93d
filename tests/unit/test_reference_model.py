"""The network, loss and gradients against the outputs of the authors' released code."""

import re

import numpy as np
import pytest
import torch

from casa.batches.batch import Batch, Shape, pack
from casa.batches.views import DRAWS, Views
from casa.config import resolve
from casa.losses.matching import matching_loss
from casa.model import Network
from casa.model.embedder import Embedder

WIDTH, HEADS = 75, 15
CONFIG = resolve({"recipe": "paper", "model.heads": HEADS})
# Their heads are adjacent columns; ours are interleaved.
ORDER = np.arange(WIDTH).reshape(HEADS, -1).T.ravel()
RENAMED = {
    "backbone.fc1": "stem.0",
    "backbone.fc2": "stem.1",
    "backbone_ph.fc1": "head.0",
    "backbone_ph.fc2": "head.1",
    "q_proj.weight": "query",
    "merge.weight": "merge",
    "mlp.0.weight": "expand",
    "mlp.2.weight": "contract",
    "norm1.weight": "norm1.gain",
    "norm2.weight": "norm2.gain",
    "k_proj.weight": "key_value",
}


def converted(reference, prefix):
    found = {}
    for theirs in (name for name in reference.files if name.startswith(prefix)):
        value = reference[theirs]
        if "v_proj" in theirs:
            continue
        if "k_proj" in theirs:
            value = np.vstack([value[ORDER], reference[theirs.replace("k_proj", "v_proj")][ORDER]])
        value = value[ORDER] if "q_proj" in theirs else value
        value = value[:, ORDER] if "merge" in theirs else value
        name = re.sub(
            r"casa_coarse\.layers\.(\d)",
            lambda m: f"{['self', 'cross'][int(m[1]) % 2]}{int(m[1]) // 2}",
            theirs.removeprefix(prefix),
        )
        for old, new in RENAMED.items():
            name = name.replace(old, new)
        found[name] = value
    return found


def assert_close(got, wanted, name):
    assert np.abs(np.asarray(got) - wanted).max() <= 1e-4 * np.abs(wanted).max() + 1e-6, name


@pytest.fixture(scope="module")
def reference(shared):
    return np.load(shared / "reference" / "model.npz")


def test_outputs_loss_and_gradients(reference):
    network = Network(CONFIG, WIDTH)
    flat = network.layout.pack(converted(reference, "weight/")).requires_grad_()
    source = reference["source_frame"]
    first, second = len(reference["original"]), len(source)
    views = Views(
        recording=np.zeros(2, int),
        lengths=np.array([first, second]),
        draws=np.zeros((2, DRAWS), np.float32),
        time=np.zeros(first + second),
        target=np.append(np.zeros(first), source),
        weight=np.append(np.zeros(first), np.full(second, 1 / second)),
    )
    shape = Shape(pairs=1, split=64, rows=128, longest=first)
    batch = Batch.over(pack(views, shape), shape)
    rows = {"original": slice(first), "augmented": slice(64, 64 + second)}
    poses = torch.randn(128, WIDTH)  # what the padding holds must not matter
    for view, own in rows.items():
        poses[own] = torch.from_numpy(reference[view]).flatten(1)

    weights = network.layout.views(flat)
    u = network.encode(weights, poses, batch.frames)
    z = network.project(weights, u)
    loss = matching_loss(z, batch, CONFIG, WIDTH)
    gradients = network.layout.unpack(torch.autograd.grad(loss, flat)[0])

    for view, own in rows.items():
        assert_close(u.detach()[own, :WIDTH], reference[f"u_{view}"], view)
        assert_close(z.detach()[own, :WIDTH], reference[f"z_{view}"], view)
    assert_close(loss.item(), reference["loss"], "loss")
    wanted = converted(reference, "gradient/")
    assert len(wanted) > 15
    for name, gradient in wanted.items():
        assert_close(gradients[name], gradient, name)


def test_embedding(reference):
    network = Network(CONFIG, WIDTH)
    encoder = Embedder(network, network.layout.pack(converted(reference, "weight/")))
    (embedding,) = encoder([reference["original"].reshape(-1, WIDTH)])
    assert_close(embedding, reference["embedding"], "embedding")


def test_the_papers_model_has_its_number_of_parameters():
    weights = Network(CONFIG, WIDTH).layout.initial(seed=0)
    assert sum(value.size for value in weights.values()) == 475_200
