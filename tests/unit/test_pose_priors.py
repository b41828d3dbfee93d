import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from torch.nn.functional import normalize

import standins
from casa.body import priors
from casa.errors import InputError


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(priors, "_fitted", {})
    return tmp_path / "cache"


@pytest.fixture
def frames():
    """A curved surface of poses, away from the origin."""
    rng = np.random.default_rng(0)
    return (3 + 2 * np.sin(rng.normal(size=(1500, 2)) @ rng.normal(size=(2, 8)))).astype(np.float32)


def test_the_prior_beats_pca_and_has_a_unit_latent(frames):
    prior, x = priors.fit_pose_prior(frames), torch.tensor(frames)
    latent = prior.encode(x)
    assert latent.shape[1] == prior.latent == 4
    np.testing.assert_allclose(latent.mean(0), 0, atol=1e-3)
    np.testing.assert_allclose(latent.std(0), 1, atol=1e-2)

    still = prior.perturb(x, torch.zeros_like(latent))
    left_by_pca = np.linalg.eigvalsh(np.cov(frames.T))[:4].sum()
    assert (still - x).square().sum(1).mean() < left_by_pca / 2
    moved = prior.perturb(x, torch.full_like(latent, 0.1))
    assert 0.03 < (moved - still).std() / (x - x.mean(0)).std() < 0.3


def test_the_fit_is_cached_repeatable_and_draws_no_global_randomness(frames, cache, monkeypatch):
    def encoded():
        priors._fitted.clear()
        with torch.no_grad():
            return priors.fit_pose_prior(frames).encode(torch.tensor(frames))

    state = torch.get_rng_state()
    first = encoded()
    assert torch.equal(state, torch.get_rng_state())
    with monkeypatch.context() as patch:
        patch.setattr(priors, "_fit", None)
        assert torch.equal(first, encoded())
    (stored,) = cache.rglob("*.safetensors")
    stored.write_bytes(stored.read_bytes()[:100])
    assert torch.equal(first, encoded())


def test_a_still_skeleton_and_an_unwritable_cache_do_no_harm(cache):
    cache.write_text("not a folder")
    prior = priors.fit_pose_prior(np.ones((3, 6), np.float32))
    moved = prior.perturb(torch.ones(2, 6), torch.ones(2, prior.latent))
    np.testing.assert_allclose(moved, 1, atol=1e-3)


@torch.no_grad()
def test_vposer_matches_the_published_network_layer_by_layer(tmp_path):
    standins.write_vposer(tmp_path / "V02_05" / "snapshots" / "V02_05_epoch=13_val_loss=0.03.ckpt")
    generator = torch.Generator().manual_seed(0)
    pose, noise = torch.randn(9, 72, generator=generator), torch.randn(9, 32, generator=generator)

    network = standins.vposer_network()
    latent = network.encoder_net[8].mu(network.encoder_net[:8](pose[:, 3:66]))
    a, b = network.decoder_net(latent + noise).view(-1, 3, 2).unbind(2)
    a = normalize(a)
    b = normalize(b - a * (a * b).sum(1, keepdim=True))
    expected = pose.numpy().copy()
    matrices = torch.stack([a, b, torch.linalg.cross(a, b)], -1).numpy()
    expected[:, 3:66] = Rotation.from_matrix(matrices).as_rotvec().reshape(9, 63)

    vposer = priors.load_vposer(tmp_path / "V02_05")
    np.testing.assert_allclose(vposer.perturb(pose, noise), expected, atol=1e-4)
    assert not vposer.state_dict()


def test_other_checkpoints_are_refused(tmp_path):
    path = tmp_path / "v1.ckpt"
    with pytest.raises(InputError, match=r"no VPoser checkpoint.*smpl-x.is.tue"):
        priors.load_vposer(path)
    weights = {f"vp_model.{k}": v for k, v in standins.vposer_network().state_dict().items()}
    del weights["vp_model.encoder_net.7.bias"]
    torch.save({"state_dict": weights}, path)
    with pytest.raises(InputError, match=r"encoder_net.7.bias is missing"):
        priors.load_vposer(path)
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(InputError, match=r"v1.ckpt is not a VPoser v2"):
        priors.load_vposer(path)
