"""Penn Action's official label files (Zhang, Zhu and Derpanis, 2013): one `.mat` for each clip."""

from pathlib import Path

import numpy as np

from casa.data.dataset import Recording
from casa.data.problems import NoMotion
from casa.errors import InputError

JOINTS = (
    "head",
    *(
        f"{side}_{part}"
        for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)
_FPS = 30.0  # the files state none
_CORNER = 2  # pixels


def read_penn(path: Path) -> Recording:
    """One clip in pixels, with y pointing up, its action and its official split."""
    from scipy.io import loadmat

    try:
        labels = loadmat(path, variable_names=("x", "y", "action", "train"))
        x, y = (np.asarray(labels[axis], np.float32) for axis in "xy")
        action, train = str(labels["action"].item()), labels["train"].item()
    except KeyError as error:
        raise NoMotion(f"{path} is not a Penn Action label file: it has no {error}") from error
    except Exception as error:  # scipy has no one error for a damaged file
        raise InputError(f"{path} cannot be read as a MATLAB file: {error}") from error
    if x.shape != y.shape or x.shape[1:] != (len(JOINTS),):
        raise InputError(f"{path}: x is {x.shape} and y is {y.shape}; both should be frames × 13")
    positions = np.stack([x, -y], -1)
    # Hidden joints keep their estimates. One that was never placed lies in the top left corner.
    positions[(x <= _CORNER) & (y <= _CORNER)] = np.nan
    return Recording(
        name=path.stem,
        positions=positions,
        joints=JOINTS,
        fps=_FPS,
        action=action,
        split="train" if train == 1 else "test",
    )
