"""What a GPU needs of a step, as far as it can be checked without one."""

import numpy as np
import pytest
import torch

from casa.augment import Augmenter
from casa.batches.batch import pack
from casa.config import RECIPES, resolve
from casa.config.plugins import Plugin
from casa.data import load_dataset
from casa.losses.total import Loss
from casa.model import embedder as embedder_module
from casa.model import kernels
from casa.model.kernels import dense
from casa.training.optimizer import Optimizer
from casa.training.run import Run
from casa.training.shapes import Ladder, shards
from device_steps import DEMO, SMALL, gradient, small_run, whole_gradient
from standins import write_authors, write_models, write_vposer

PLUGIN = Plugin(
    "ideas.py",
    """
import casa, torch

@casa.augmentation
def occlude(poses, mask, skeleton):
    return poses * (torch.rand(len(poses), 1, poses.shape[2], 1, device=poses.device) > 0.2)

@casa.loss
def smoothness(z, batch):
    return (z.diff(dim=1).square().sum(-1) * batch.mask[:, 1:]).mean()
""",
)
CASES = {recipe: ({"recipe": recipe}, ()) for recipe in RECIPES}
CASES["plugin"] = {"augment.occlude": True, "loss.smoothness": 0.1}, PLUGIN


@pytest.mark.parametrize("case", CASES)
def test_the_plain_kernels_in_a_gpus_shape_give_the_gradient_of_the_cpus_shards(case, monkeypatch):
    settings, plugins = CASES[case]
    run = small_run(settings, plugins)
    views, loss, weights = run.sampler.draw(0), run.engine.loss, run.optimizer.weights
    pieces = shards(views, run.sampler, 1)
    wanted = sum(
        gradient(loss, weights, pack(views, shape, first), shape) for first, shape in pieces
    )

    monkeypatch.setattr(kernels, "fused", None)
    plain = small_run(settings | {"train.cpu_kernels": False}, plugins)
    assert (whole_gradient(plain) - wanted).abs().max() < 1e-3 * wanted.abs().max()
    plain.step()
    assert not torch.equal(plain.optimizer.weights, weights)


def test_one_long_recording_does_not_pad_all_the_others(monkeypatch):
    embedder = small_run({"train.cpu_kernels": False}).best().embedder
    monkeypatch.setitem(embedder_module._ROWS, "cpu", embedder_module._ROWS["cuda"])
    pad, sizes = dense._padded, []

    def measured(x, spans):
        sizes.append(len(spans.bounds) * spans.longest)
        return pad(x, spans)

    monkeypatch.setattr(dense, "_padded", measured)
    lengths = [10] * 150 + [5000] + [10] * 150
    features = embedder.network.encode.features
    embedded = embedder([np.zeros((n, features), np.float32) for n in lengths])
    assert list(map(len, embedded)) == lengths
    assert max(sizes) < len(lengths) * 5000 / 5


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
    run = small_run({"recipe": recipe, "train.gpu_kernels": False})
    assert step_without_values(run).shape == run.optimizer.weights.shape


def test_a_step_through_a_body_model_reads_no_value(tmp_path):
    write_models(tmp_path)
    write_vposer(tmp_path / "vposer.ckpt")
    (tmp_path / "data").mkdir()
    write_authors(tmp_path / "data", "squat", "smpl")
    files = {"body.models": tmp_path, "body.vposer": tmp_path / "vposer.ckpt"}
    dataset = load_dataset(tmp_path / "data", str(tmp_path))
    run = Run(dataset, resolve(SMALL | files | {"recipe": "paper", "train.gpu_kernels": False}))
    assert step_without_values(run).shape == run.optimizer.weights.shape
