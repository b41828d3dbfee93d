"""Generated stand-ins for files that are licensed: the official layouts, with random numbers."""

import io
import pickle
import sys
import types
from collections import OrderedDict
from unittest import mock

import numpy as np
import scipy.sparse
import torch
from torch import nn

_BODY = [-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19]


def _fingers(wrist, first):
    return [wrist if joint % 3 == 0 else first + joint - 1 for joint in range(15)]


TREES = {
    "smpl": [*_BODY, 20, 21],
    "smplh": [*_BODY, *_fingers(20, 22), *_fingers(21, 37)],
    "smplx": [*_BODY, 15, 15, 15, *_fingers(20, 25), *_fingers(21, 40)],
    "mano": [-1, *_fingers(0, 1)],
}
VERTICES = {"smpl": 6890, "smplh": 6890, "smplx": 10475, "mano": 778}


def model_arrays(family, seed=0):
    """What smplx needs to build a model of this family."""
    rng = np.random.default_rng(seed)
    parents, vertices = TREES[family], VERTICES[family]
    joints = len(parents)

    def noise(scale, *shape):
        return (rng.random(shape, np.float32) - 0.5) * np.float32(2 * scale)

    rest = noise(0.2, joints, 3)
    for joint, parent in enumerate(parents[1:], 1):
        rest[joint] += rest[parent]
    owner = np.arange(vertices) % joints
    regressor = (owner == np.arange(joints)[:, None]) & (np.arange(vertices) < 4 * joints)
    weights = rng.random((vertices, joints)) ** 8 + np.eye(joints)[owner]
    arrays = {
        "v_template": rest[owner] + noise(0.05, vertices, 3),
        "shapedirs": noise(0.01, vertices, 3, {"smplx": 20, "smplh": 16}.get(family, 10)),
        "posedirs": noise(0.005, vertices, 3, 9 * (joints - 1)),
        "J_regressor": regressor / 4,
        "weights": weights / weights.sum(1, keepdims=True),
        "kintree_table": np.array([parents, range(joints)]).astype(np.uint32),
        "f": rng.integers(vertices, size=(60, 3)).astype(np.uint32),
        "lmk_faces_idx": np.arange(51),
        "lmk_bary_coords": np.full((51, 3), 1 / 3),
    }
    for side in ("", "l", "r"):
        arrays |= {f"hands_components{side}": np.eye(45), f"hands_mean{side}": noise(0.3, 45)}
    return arrays


def write_plain(path, arrays):
    """A model file with arrays only, which smplx itself can read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        path.write_bytes(pickle.dumps(arrays))
    return path


class _Python2Pickler(pickle._Pickler):
    """Writes bytes as Python 2 wrote its strings."""

    def save_string(self, data):
        self.write(pickle.BINSTRING + len(data).to_bytes(4, "little") + data)

    dispatch = pickle._Pickler.dispatch | {bytes: save_string}


def write_official(path, arrays):
    """A model file as its makers pickle them: Python 2, chumpy and old scipy.sparse objects."""
    modules = {"chumpy": types.ModuleType("chumpy")}

    def foreign(module, name, **state):
        holder = modules.setdefault(module, types.ModuleType(module))
        vars(holder).setdefault(name, type(name, (), {"__module__": module}))
        instance = getattr(holder, name)()
        vars(instance).update(state)
        return instance

    def chumpy(array):
        return foreign("chumpy.ch", "Ch", x=array, _dirty_vars={"x"}, _itr=None)

    shapes, sparse = arrays["shapedirs"], scipy.sparse.csc_matrix(arrays["J_regressor"])
    wider = np.concatenate([shapes, shapes + 1], -1)
    chosen = np.arange(wider.size).reshape(wider.shape)[..., : shapes.shape[-1]].ravel()
    parts = {name: getattr(sparse, name) for name in ("data", "indices", "indptr", "_shape")}
    content = arrays | {
        "bs_style": "lbs",
        "posedirs": chumpy(np.asfortranarray(arrays["posedirs"])),
        "shapedirs": foreign(
            "chumpy.reordering",
            "Select",
            a=chumpy(wider),
            idxs=chosen,
            preferred_shape=shapes.shape,
        ),
        "J_regressor": foreign("scipy.sparse.csc", "csc_matrix", **parts),
    }
    buffer = io.BytesIO()
    with mock.patch.dict(sys.modules, modules):
        _Python2Pickler(buffer, protocol=2).dump(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(buffer.getvalue().replace(b"numpy._core.multiarray", b"numpy.core.multiarray"))
    return path


def write_models(folder):
    """A folder for `body.models`, with a neutral SMPL and both MANO hands."""
    write_official(folder / "smpl" / "SMPL_NEUTRAL.pkl", model_arrays("smpl"))
    for seed, side in enumerate(("LEFT", "RIGHT")):
        write_official(folder / "mano" / f"MANO_{side}.pkl", model_arrays("mano", seed))
    return folder


def vposer_network():
    """The layers of VPoser v2 under their published names, with random weights and statistics."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        head = nn.ModuleDict({"mu": nn.Linear(512, 32), "logvar": nn.Linear(512, 32)})
        encoder = nn.Sequential(
            *(nn.Flatten(), nn.BatchNorm1d(63), nn.Linear(63, 512), nn.LeakyReLU()),
            *(nn.BatchNorm1d(512), nn.Dropout(), nn.Linear(512, 512), nn.Linear(512, 512), head),
        )
        decoder = nn.Sequential(
            *(nn.Linear(32, 512), nn.LeakyReLU(), nn.Dropout()),
            *(nn.Linear(512, 512), nn.LeakyReLU(), nn.Linear(512, 126)),
        )
        for norm in (encoder[1], encoder[4]):
            for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                nn.init.uniform_(values, 0.2, 1.5)
    return nn.ModuleDict({"encoder_net": encoder, "decoder_net": decoder}).eval()


def write_vposer(path):
    """A checkpoint like the published one, which also names a class of its training framework."""
    module = types.ModuleType("training_framework")
    module.Callback = type("Callback", (), {"__module__": module.__name__})
    weights = vposer_network().state_dict().items()
    content = {
        "callbacks": {module.Callback: {"best_model_score": torch.tensor(0.03)}},
        "state_dict": OrderedDict((f"vp_model.{name}", value) for name, value in weights),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with mock.patch.dict(sys.modules, {module.__name__: module}):
        torch.save(content, path)
    return path


def _motion(rng, frames, size):
    """One smooth action, done a little differently each time."""
    time = np.linspace(0, 1, frames)[:, None] ** rng.uniform(0.7, 1.4)
    rate, offset = np.random.default_rng(size).uniform(1, 6, (2, size))
    return 0.5 * np.sin(rate * time + offset) + rng.normal(0, 0.03, size)


def write_authors(folder, action="swing", layout="smpl", recordings=(6, 3), frames=24):
    """`<action>_train.npy` and `_val.npy` in the layout "smpl", "mano" or "coco": the first."""
    rng = np.random.default_rng(0)
    shape = {"smpl": (72,), "mano": (102,), "coco": (17, 3)}[layout]
    folder.mkdir(parents=True, exist_ok=True)
    for split, count in zip(("train", "val"), recordings, strict=True):
        content = {}
        for index in range(count):
            length = frames + index
            events = np.sort(rng.choice(np.arange(2, length - 2), 2, replace=False))
            content[f"{action}_{split}_{index}"] = {
                "pose": _motion(rng, length, np.prod(shape)).reshape(length, *shape),
                "beta": rng.normal(size=(length, 20 if layout == "mano" else 10)),
                "labels": np.searchsorted(events, np.arange(length), "right"),
            }
        np.save(folder / f"{action}_{split}.npy", content)
    return folder / f"{action}_train.npy"


def write_amass(path, family="smpl", gender="neutral", frames=24, seed=0):
    rng = np.random.default_rng(seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(
        path,
        poses=_motion(rng, frames, 3 * len(TREES[family])),
        betas=rng.normal(size=16 if family == "smplh" else 10),
        trans=rng.normal(size=(frames, 3)),
        gender=gender,
        markers=np.array([{"never": "read"}]),
        **{"mocap_frame_rate" if family == "smplx" else "mocap_framerate": 120.0},
    )
    return path
