"""Placeholders and wild values become gaps, and real motion does not."""

import numpy as np
import pytest

import lab_files
import pose_files
from casa.config import DataConfig
from casa.data import Dataset, Recording, load_dataset, load_recording
from casa.data.demo import demo_dataset
from casa.data.npz import read_npz
from casa.data.wild import wild_points
from casa.preprocess.normalize import Normalizer

DEMO = demo_dataset(1)
CLIP = DEMO.recordings[0]
PIXELS = 200 * CLIP.positions[:, :, 1:] + 500


@pytest.fixture
def read(tmp_path):
    def read(positions, **options):
        (tmp_path / "take.csv").write_text(pose_files.wide_csv(positions, CLIP.joints))
        return load_dataset(tmp_path / "take.csv", **options).recordings[0]

    return read


def assert_gaps(recording, positions, gaps):
    expected = positions.copy()
    expected[gaps] = np.nan
    np.testing.assert_array_equal(recording.positions, expected)


@pytest.mark.parametrize("value", [0, -1, 9999])
@pytest.mark.parametrize(
    "gaps", [np.s_[4:7, 5], np.s_[:, 2], np.s_[:, 0], np.s_[:3], np.s_[9:, 9:]]
)
def test_placeholders(read, value, gaps):
    positions = PIXELS.copy()
    positions[gaps] = value
    recording = read(positions)
    assert_gaps(recording, positions, gaps)
    assert f"at ({value}, {value}) are gaps" in recording.notes[0]


def test_a_joint_may_really_be_at_the_origin(read):
    for positions in (
        CLIP.positions - CLIP.positions[:, :1],
        CLIP.positions - CLIP.positions[0, 0],
    ):
        np.testing.assert_array_equal(read(positions).positions, positions)
    positions = CLIP.positions - CLIP.positions[:, :1]
    positions[5] = 0
    assert_gaps(read(positions), positions, 5)


def test_a_depth_of_zero_is_no_depth(tmp_path):
    positions = lab_files.walker() * (1, 1, 0)
    (tmp_path / "take.trc").write_text(lab_files.trc(positions))
    np.testing.assert_allclose(load_recording(tmp_path).positions, positions[..., :2], atol=1e-6)


def test_an_array_with_a_confidence(tmp_path):
    sure, path = np.full((*PIXELS.shape[:2], 1), 0.9), tmp_path / "take.npy"
    sure[3, 4] = 0.1
    for positions in (PIXELS, CLIP.positions):
        np.save(path, np.c_[positions, sure])
        assert_gaps(load_recording(path), positions, (3, 4))
    np.save(path, np.c_[PIXELS / 1000, sure])
    assert "--min-confidence" in load_recording(path).notes[0]
    assert_gaps(load_dataset(path, min_confidence=0.2).recordings[0], PIXELS / 1000, (3, 4))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [9999, -3e38])
@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("gaps", [np.s_[20, 5], np.s_[0, 0], np.s_[10:30, 8], np.s_[20], np.s_[-1]])
def test_wild_values(read, value, scale, gaps):
    positions = CLIP.positions * scale
    positions[..., 0][gaps] = value
    recording = read(positions)
    assert_gaps(recording, positions, gaps)
    assert "no body could reach" in recording.notes[0]


def test_far_and_fast_are_not_wild():
    frames = len(CLIP)
    time = np.arange(frames)[:, None, None]
    ball = CLIP.positions[:, 5:6] + (time - 20).clip(0) * np.array([0.8, 0, 0])
    box = np.full((frames, 1, 3), 9.0)
    assert wild_points(np.concatenate([CLIP.positions, ball, box], 1)) is None
    assert wild_points(CLIP.positions + time) is None  # 30 metres a second
    assert wild_points(CLIP.positions + 50 * (time > 30)) is None  # a cut
    assert wild_points(PIXELS * np.where(time > frames - 10, 6, 1)) is None  # a close-up


def test_no_point_of_the_real_datasets_is_wild(shared):
    for path in (shared / "data").glob("*.npz"):
        assert all(wild_points(r.positions) is None for r in read_npz(path, "real").recordings)


@pytest.mark.filterwarnings("error")
def test_wild_values_in_arrays_and_dataset_files(tmp_path):
    wild, gap = CLIP.positions.copy(), CLIP.positions.copy()
    wild[20, 5, 0], gap[20, 5] = 3e38, np.nan
    normalizer = Normalizer.for_dataset(DEMO, DataConfig())
    np.testing.assert_array_equal(normalizer(wild), normalizer(gap))
    dataset = Dataset("one", (Recording("a", wild, CLIP.joints),), CLIP.joints)
    for name in ("own", dataset.digest):
        dataset.save(tmp_path / f"{name}.npz")
    np.testing.assert_array_equal(load_recording(tmp_path / "own.npz").positions, gap)
    assert load_dataset(tmp_path / f"{dataset.digest}.npz").digest == dataset.digest  # a store's
