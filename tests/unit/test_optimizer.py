import numpy as np
import pytest
import torch

from casa.config import resolve
from casa.model import Network
from casa.training.optimizer import Optimizer, learning_rate

# These widths are padded, and the stem's inputs come in padded parts.
SETTINGS = {"model.width": 12, "train.lr": 0.05, "train.schedule": "constant"}


def torch_optimizers(name, weights, decay):
    if name != "muon":
        kind = torch.optim.Adam if name == "adam" else torch.optim.AdamW
        return [kind(weights, 0.05, weight_decay=decay)]
    matrices, vectors = ([w for w in weights if w.ndim == n] for n in (2, 1))
    return [
        torch.optim.Muon(matrices, 0.05, decay, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(vectors, 0.05, weight_decay=decay),
    ]


@pytest.mark.parametrize(("decay", "features"), [(0, 5), (0.3, 2)])  # a wide stem, and a tall one
@pytest.mark.parametrize("name", ["adam", "adamw", "muon"])
def test_each_optimizer_follows_torchs_on_the_unpadded_weights(name, decay, features):
    config = resolve(SETTINGS | {"train.optimizer": name, "train.weight_decay": decay})
    layout, random = Network(config, features).layout, np.random.default_rng(0)
    first = layout.initial(0)
    ours = Optimizer(config.train, layout.pack(first), layout.matrices())
    theirs = {key: torch.tensor(value, dtype=torch.float32) for key, value in first.items()}
    optimizers = torch_optimizers(name, list(theirs.values()), decay)
    for step in range(1, 5):  # the later gradients are clipped
        gradient = {key: random.normal(0, step / 250, w.shape) for key, w in first.items()}
        ours.update(torch.zeros(()), layout.pack(gradient), ours.rates(step - 1))
        for key, weight in theirs.items():
            weight.grad = torch.tensor(gradient[key], dtype=torch.float32)
        torch.nn.utils.clip_grad_norm_(theirs.values(), 0.5)
        for optimizer in optimizers:
            optimizer.step()
    # torch's Muon works in bfloat16.
    tolerance = 0.04 if name == "muon" else 1e-4
    found = layout.unpack(ours.weights)
    for key, weight in theirs.items():
        moved = np.linalg.norm(weight.numpy() - first[key])
        assert np.linalg.norm(found[key] - weight.numpy()) < tolerance * moved, key
    assert torch.equal(layout.pack(found), ours.weights), "the padding must stay zero"


def test_the_papers_rate_halves_eight_times():
    config = resolve({"recipe": "paper", "train.steps": 200, "train.lr": 1}).train
    assert [learning_rate(config, s) for s in (29, 30, 40, 99, 100, 199)] == [
        1,
        1 / 2,
        1 / 4,
        2**-7,
        2**-8,
        2**-8,
    ]
