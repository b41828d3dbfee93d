"""A user's own augmentations, encoders and losses, trained in one process."""

import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch

import casa
from casa.config import flatten, resolve
from casa.config.registry import components
from casa.data.demo import demo_dataset
from casa.errors import InputError
from casa.training.run import Run

IDEAS = Path(__file__).parents[2] / "ablations" / "ideas.py"
DEMO = demo_dataset(recordings=12, frames=24)
TINY = {
    "model.width": 12,
    "model.timeline": False,
    "augment.vposer": False,
    "train.steps": 6,
    "train.batch_size": 3,
    "train.validations": 1,
    "train.device": "cpu",
    "train.precision": "float32",
}
STATEFUL = """
@casa.encoder
class Noisy(nn.Module):
    def __init__(self, skeleton, width):
        super().__init__()
        self.linear, self.norm = nn.LazyLinear(width), nn.BatchNorm1d(width)
        self.recurrent = nn.GRU(width, width, batch_first=True)
        self.gain = nn.Parameter(torch.tensor(1.0))
        self.register_buffer("fixed", torch.full((2, 2), 7.0))

    def forward(self, poses, mask):
        x = self.norm(self.linear(poses.flatten(2)).mT).mT
        return self.gain * self.recurrent(nn.functional.dropout(x, 0.3, self.training))[0]

@casa.augmentation
def shake(poses, mask, skeleton):
    return poses + 0.1 * torch.randn_like(poses) + numpy.random.normal(0, 0.01)

@casa.loss
class Predict(nn.Module):
    def __init__(self, width, reach: int = 1):
        super().__init__()
        self.step, self.reach = nn.Linear(width, width), reach

    def forward(self, z, batch):
        return (self.step(z[:, : -self.reach]) - z[:, self.reach :]).square().mean()
"""
ALL_ON = {
    "model.encoder": "noisy",
    "augment.shake": True,
    "loss.predict": 1,
    "train.weight_decay": 0.1,
}


@pytest.fixture
def plugin(tmp_path):
    def write(body, name="mine.py"):
        head = "import casa, numpy, torch; from torch import nn\n"
        (tmp_path / name).write_text(head + textwrap.dedent(body).lstrip("\n"))
        return tmp_path / name

    return write


def stepped(settings, plugins=(), steps=6):
    run = Run(DEMO, resolve(TINY | settings, plugins))
    for _ in range(steps):
        run.step()
    return run


def weights(run):
    return run.network.layout.unpack(run.optimizer.weights)


def test_casas_own_components_are_registered_with_noise_of_their_own():
    assert list(components("loss")) == ["regression", "contrastive", "tcc", "lav", "tcn", "sal"]
    assert {"temporal", "flip", "angle", "vposer", "translation"} <= components(
        "augmentation"
    ).keys()
    both = [*components("augmentation").values(), *components("loss").values()]
    slots = [each.traits["slot"] for each in both if "slot" in each.traits]
    assert len(set(slots)) == len(slots)


def test_a_plugins_settings_are_typed_checked_and_off_by_default():
    config = resolve({"occlude.share": "3e-1"}, IDEAS)
    values = flatten(config)
    assert (values["occlude.share"], values["transformer.layers"]) == (0.3, 2)
    assert (values["augment.occlude"], values["loss.smoothness"]) == (False, 0)
    for wrong, message in [
        ({"transformer.layers": 1.5}, "whole number"),
        ({"occlude.shar": 1}, "did you mean occlude.share"),
        ({"loss.kind": "smooth"}, "one of regression.*smoothness"),
    ]:
        with pytest.raises(InputError, match=message):
            resolve(wrong, IDEAS)
    with pytest.raises(InputError, match="one of casa, not 'transformer'"):
        resolve({"model.encoder": "transformer"})


def test_plugins_that_do_nothing_leave_the_training_as_it_was(plugin):
    file = plugin("""
        @casa.augmentation
        def same(poses, mask, skeleton):
            torch.rand(5)
            return poses

        @casa.loss
        def nothing(z, batch):
            return 0 * z.sum()
    """)
    adam = {"train.optimizer": "adam", "train.lr": 1e-4}
    plain, idle = stepped(adam), stepped(adam | {"augment.same": True, "loss.nothing": 1}, file)
    assert idle.sampler.one_piece and not idle.engine.loss.capturable
    assert [e["loss"] for e in idle.history] == pytest.approx(
        [e["loss"] for e in plain.history], rel=1e-4
    )


@pytest.mark.parametrize("both_views", [False, True])
def test_an_augmentation_acts_on_the_views_that_both_views_names(plugin, both_views):
    file = plugin("""
        @casa.augmentation
        def blank(poses, mask, skeleton):
            assert poses.shape[2:] == (len(skeleton.joints), skeleton.dims)
            assert poses.dtype == torch.float32
            assert not poses[~mask].any() and len(skeleton.parents) == len(skeleton.mirror)
            return poses * 0

        @casa.encoder
        class Spy(nn.Linear):
            def __init__(self, skeleton, width):
                super().__init__(len(skeleton.joints) * skeleton.dims, width)

            def forward(self, poses, mask):
                Spy.blank = (poses.flatten(1) == 0).all(1).tolist()
                return super().forward(poses.flatten(2))
    """)
    settings = {"augment.blank": True, "model.encoder": "spy", "augment.both_views": both_views}
    spy = stepped(settings, file, 1).config.components("encoder")["spy"].target
    assert spy.blank == [both_views] * 3 + [True] * 3


@pytest.mark.parametrize("pairs", ["views", "recordings"])
def test_a_loss_is_told_what_its_pairs_show(plugin, pairs):
    file = plugin(f"""
        @casa.loss(pairs="{pairs}")
        def spy(z, batch):
            spy.batch = batch
            return z[batch.mask].std()
    """)
    run = stepped({"loss.kind": "spy", "loss.cross_share": 0}, file, 1)
    batch = run.config.components("loss")["spy"].target.batch
    first, second = batch.recording.chunk(2)
    if pairs == "recordings":
        assert (first != second).all() and not batch.weight.any()
        return
    assert (first == second).all() and batch.weight.sum() == pytest.approx(1)
    for view, other in ((0, 3), (5, 2)):
        valid, rows = batch.weight[view] > 0, np.arange(int(batch.mask[other].sum()))
        there = np.interp(batch.target[view][valid], rows, batch.time[other][batch.mask[other]])
        np.testing.assert_allclose(there, batch.time[view][valid], atol=1e-3)


@pytest.mark.parametrize("recipe", ["robust", "tcc"])
def test_dropout_and_batch_norm_resume_exactly_whatever_else_draws(plugin, recipe):
    file, settings = plugin(STATEFUL), ALL_ON | {"recipe": recipe}
    whole, cut = stepped(settings, file), stepped(settings, file, 3)
    torch.manual_seed(99)
    resumed = stepped(settings, file, 0)
    resumed.restore(cut.state())
    while not resumed.done:
        resumed.step()
    first, last = weights(stepped(settings, file, 0)), weights(whole)
    for name, value in weights(resumed).items():
        np.testing.assert_array_equal(value, last[name], name)
    for name in (
        "noisy/gain",
        "noisy/norm.running_mean",
        "noisy/recurrent.weight_hh_l0",
        "predict/step.weight",
    ):
        assert (first[name] != last[name]).any(), name
    assert last["noisy/norm.num_batches_tracked"] == 6 and (last["noisy/fixed"] == 7).all()


def test_a_checkpoint_runs_no_code_that_was_not_named(plugin, tmp_path):
    file, path = plugin(STATEFUL), tmp_path / "model.safetensors"
    model = casa.train(DEMO, TINY | ALL_ON, plugins=[file])
    model.save(path)
    assert b"BatchNorm1d" not in path.read_bytes()
    with pytest.raises(InputError, match=r"--plugin mine\.py"):
        casa.load_model(path)
    short, long = sorted(DEMO.recordings[:2], key=len)
    together = casa.load_model(path, plugins=[file]).embed_all([short, long])
    np.testing.assert_allclose(together[0], model.embed(short), atol=1e-6)

    for edit, sign in [
        (("self.gain *", "1 + self.gain *"), "other embeddings"),
        (("(2, 2)", "(3,)"), "fixed does not fit"),
    ]:
        with pytest.raises(InputError, match=f"edited.py, line 3: noisy has changed.*{sign}"):
            casa.load_model(path, plugins=[plugin(STATEFUL.replace(*edit), "edited.py")])


def test_a_plugin_that_only_trained_is_not_needed_to_load(plugin):
    settings = TINY | {"augment.shake": True, "loss.kind": "predict"}
    model = casa.train(DEMO, settings, plugins=[plugin(STATEFUL)])
    loaded = casa.load_model(model.to_bytes())
    np.testing.assert_array_equal(loaded.embed(DEMO.recordings[0]), model.embed(DEMO.recordings[0]))
    assert casa.evaluate(loaded, DEMO, metrics=["event_error"])["event_error"] > 0


ENCODER = """@casa.encoder
class Bad(nn.Linear):
    def __init__(self, skeleton, width):
        super().__init__(45, 5)
"""


@pytest.mark.parametrize(
    ("body", "settings", "message"),
    [
        ("def broken(:", {}, "line 2: invalid syntax"),
        ("\nx = 1\nimport not_installed", {}, "line 3: ModuleNotFoundError.*must be installed"),
        ("x = 1", {}, "defines nothing"),
        (
            "@casa.augmentation\ndef flip(poses, mask, skeleton): ...",
            {},
            "line 3: casa already uses",
        ),
        ("@casa.loss\ndef sigma(z, batch): ...", {}, "line 3: casa already uses"),
        (
            "@casa.augmentation\ndef bad(poses): ...",
            {},
            r"line 3: bad must first take \(poses, mask, skeleton\)",
        ),
        ("@casa.loss\ndef bad(z, batch, size): ...", {}, "line 3: .*give it a type and a default"),
        ("@casa.loss\ndef bad(z, batch, size: list = []): ...", {}, "line 3: .*must be a bool"),
        (
            "@casa.metric\ndef bad(embeddings, recordings): ...",
            {},
            "line 2: say which way is better",
        ),
        (
            "@casa.encoder\ndef bad(skeleton, width): ...",
            {},
            "line 3: .*subclass of torch.nn.Module",
        ),
        (
            "@casa.augmentation\ndef bad(poses, mask, skeleton): return poses[0]",
            {"augment.bad": True},
            r"line 3: bad must return a tensor \[views, frames, joints, dims\]",
        ),
        (
            "@casa.augmentation\ndef bad(poses, mask, skeleton):\n    return poses.nope",
            {"augment.bad": True},
            "line 4: AttributeError",
        ),
        (
            "@casa.loss\ndef bad(z, batch): return z.sum(1)",
            {"loss.bad": 1},
            "line 3: bad must return a tensor of one number",
        ),
        (
            "@casa.loss\ndef bad(z, batch): return z.sum().detach()",
            {"loss.kind": "bad"},
            "line 3: .*grad",
        ),
        (ENCODER, {"model.encoder": "bad"}, r"line 3: forward must take \(poses, mask\)"),
        (
            ENCODER
            + "    def forward(self, poses, mask): return super().forward(poses.flatten(2))",
            {"model.encoder": "bad"},
            r"line 3: bad must return .*width\], here \[6, \d+, 12\], not shape \[6, \d+, 5\]",
        ),
    ],
)
def test_a_mistake_names_its_file_and_line(plugin, body, settings, message):
    with pytest.raises(InputError, match=rf"^\S*mine\.py,? {message}"):
        casa.train(DEMO, TINY | settings, plugins=[plugin(body)])


def test_a_file_saved_on_windows_is_the_same_plugin(tmp_path):
    saved = tmp_path / "ideas.py"
    saved.write_bytes(b"\xef\xbb\xbf" + IDEAS.read_bytes().replace(b"\n", b"\r\n"))
    digests = [resolve({}, file).components("loss")["smoothness"].digest for file in (IDEAS, saved)]
    assert digests[0] == digests[1]


def test_training_starts_from_a_checkpoint_of_the_same_network(tmp_path):
    start = tmp_path / "start.safetensors"
    earlier = stepped({})
    earlier.best().save(start)
    later = stepped({"train.init": start, "seed": 5, "data.validation": 0.5}, steps=0)
    torch.testing.assert_close(later.optimizer.weights, earlier.optimizer.weights)
    assert len(later.seen.sources) == 2
    with pytest.raises(InputError, match=r"another network.*model\.width 12"):
        stepped({"train.init": start, "model.width": 18})
    with pytest.raises(InputError, match="takes these joints in 3D"):
        casa.train(demo_dataset(8, 20, dims=2), TINY | {"train.init": start})
    for call in (casa.load_model, lambda name: casa.train(DEMO, {"train.init": name})):
        with pytest.raises(InputError, match=r"casa_tune\.load_model"):
            call("models:/demo@champion")
