"""The authors' datasets, AMASS, Penn Action's labels, and the pickle reader behind them."""

import io
import pickle
from collections import OrderedDict

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import standins
from casa.body import layouts, load_body
from casa.data.npz import read_npz
from casa.data.readers.amass import is_amass, is_shape_only, read_amass
from casa.data.readers.authors import is_authors, read_authors
from casa.data.readers.penn import read_penn
from casa.errors import InputError
from casa.util.pickles import read_pickle


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return str(standins.write_models(tmp_path_factory.mktemp("models")))


def rewrite(path, **changes):
    """Change the first recording of one of the authors' files."""
    content = np.load(path, allow_pickle=True).item()
    entry = next(iter(content.values()))
    entry.update({name: change(entry[name]) for name, change in changes.items()})
    np.save(path, content)
    return entry


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickled_arrays_round_trip(protocol):
    matrix = np.arange(6.0).reshape(2, 3)
    arrays = [
        matrix,
        matrix.T,
        matrix.astype(">f4"),
        np.array(["é", "ab"]),
        np.empty((0, 3)),
        matrix > 2,
    ]
    content = OrderedDict(arrays=arrays, plain=[1, "a", None, (2.5,)], scalar=np.int16(3))
    content["sparse"] = [scipy.sparse.csc_matrix(matrix), scipy.sparse.csr_matrix(matrix)]
    read = read_pickle(io.BytesIO(pickle.dumps(content, protocol)))
    np.testing.assert_equal(read, dict(content, sparse=[matrix, matrix]))


def test_a_pickle_that_names_a_function_is_refused_and_nothing_runs(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return (tmp_path / "made").mkdir, ()

    path = tmp_path / "swing_train.npy"
    np.save(path, {"one": MakesFolder()})
    with pytest.raises(InputError, match=r"swing_train.npy cannot be read: it would run"):
        read_authors([path])
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("layout", "joints", "fps"), [("smpl", 25, 20), ("mano", 42, 30), ("coco", 17, 30)]
)
def test_every_layout_loads_and_keeps_its_parameters(tmp_path, models, layout, joints, fps):
    path = standins.write_authors(tmp_path, "swing", layout)
    standins.write_authors(tmp_path, "swing_fast", "coco")
    entry = rewrite(path)
    assert is_authors(path)

    read_authors([path], models).save(tmp_path / "converted.npz")
    dataset = read_npz(tmp_path / "converted.npz", "swing")

    assert [r.split for r in dataset.recordings] == ["train"] * 6 + ["test"] * 3
    assert (len(dataset.joints), dataset.fps, dataset.actions) == (joints, fps, ("swing",))
    first = dataset.recordings[0]
    np.testing.assert_array_equal(first.phases, entry["labels"])
    np.testing.assert_array_equal(first.events, np.flatnonzero(np.diff(entry["labels"])) + 1)
    expected = entry["pose"]
    if layout != "coco":
        np.testing.assert_allclose(first.pose, entry["pose"], atol=1e-6)
        np.testing.assert_allclose(first.shape, entry["beta"].mean(0), atol=1e-6)
        expected = load_body(dataset.body, models).positions(entry["pose"], entry["beta"])
    np.testing.assert_allclose(first.positions, expected, atol=1e-6)


def test_hands_in_millimetres_equal_hands_in_metres(tmp_path, models):
    path = standins.write_authors(tmp_path, layout="mano")
    metres = read_authors([path], models).recordings[0].positions
    rewrite(path, pose=lambda pose: pose * np.tile([1000] * 3 + [1] * 48, 2))
    np.testing.assert_allclose(
        read_authors([path], models).recordings[0].positions, metres, atol=1e-5
    )


def test_a_skipped_phase_is_an_unknown_event_and_returning_phases_have_none(tmp_path):
    path = standins.write_authors(tmp_path, layout="coco")
    rewrite(path, labels=lambda _: [0.0] * 4 + [2.0] * 20)
    assert read_authors([path]).recordings[0].events.tolist() == [-1, 4]
    rewrite(path, labels=lambda _: [0, 3, 0] * 8)
    dataset = read_authors([path])
    assert dataset.event_names == () and dataset.recordings[0].phases[:3].tolist() == [0, 3, 0]


def test_several_actions_make_one_dataset_if_they_share_a_skeleton(tmp_path):
    paths = [standins.write_authors(tmp_path, action, "coco") for action in ("a", "b")]
    assert read_authors(paths).actions == ("a", "b")
    with pytest.raises(InputError, match="different skeletons"):
        read_authors([*paths, standins.write_authors(tmp_path, "c", "mano")])


@pytest.mark.parametrize(
    ("field", "message"), [("labels", "23 labels for 24 frames"), ("beta", r"`beta` is \(23, 10\)")]
)
def test_a_bad_recording_is_named(tmp_path, models, field, message):
    path = standins.write_authors(tmp_path)
    rewrite(path, **{field: lambda values: values[1:]})
    with pytest.raises(InputError, match=f"swing_train.npy, recording swing_train_0: .*{message}"):
        read_authors([path], models)


def test_a_truncated_file_is_named(tmp_path):
    path = standins.write_authors(tmp_path, layout="coco")
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"swing_train.npy cannot be read"):
        read_authors([path])


def test_amass_names_the_model_that_it_needs(tmp_path, models):
    path = standins.write_amass(tmp_path / "walk.npz", "smplh", "female")
    np.savez(tmp_path / "shape.npz", betas=np.zeros(16), gender="female")
    assert is_amass(path) and not is_shape_only(path) and is_shape_only(tmp_path / "shape.npz")
    with pytest.raises(InputError, match=r"SMPLH_FEMALE.pkl is not in"):
        read_amass(path, models)
    np.savez(path, poses=np.zeros((4, 50)))
    with pytest.raises(InputError, match=r"walk.npz .* 50 values"):
        read_amass(path, models)


def test_amass_falls_back_to_the_neutral_model_and_says_so(tmp_path, models):
    recording = read_amass(standins.write_amass(tmp_path / "walk.npz", "smpl", "male"), models)
    assert recording.joints == layouts.BODY_JOINTS
    assert "SMPL_NEUTRAL.pkl" in recording.notes[0]


def test_penn_labels_equal_the_packed_dataset(shared):
    packed = read_npz(shared / "data" / "penn_action_2d.npz", "penn").recordings
    for expected in packed[:3]:
        clip = read_penn(shared / "samples" / "penn_action" / f"{expected.name}.mat")
        np.testing.assert_allclose(clip.positions, expected.positions, atol=1e-4)
        for field in ("joints", "action", "split", "fps"):
            assert getattr(clip, field) == getattr(expected, field)


def test_penn_joints_that_were_never_placed_are_gaps(tmp_path):
    x = np.full((2, 13), 50.0)
    x[1, 4] = 0.75
    path = tmp_path / "0001.mat"
    scipy.io.savemat(path, {"x": x, "y": x, "action": "squat", "train": -1})
    assert np.argwhere(np.isnan(read_penn(path).positions[..., 0])).tolist() == [[1, 4]]
    scipy.io.savemat(path, {"x": x})
    with pytest.raises(InputError, match="not a Penn Action label file: it has no 'y'"):
        read_penn(path)
