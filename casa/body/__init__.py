"""Body models and pose priors.

`layouts` names the joints and `files` finds the licensed files; neither needs torch. `models` turns
pose parameters into joints, and `priors` moves a pose through a latent space.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from casa.body.kinematics import Body


def load_body(kind: str, folder: str | Path | None) -> Body:
    """The model for a dataset's `body`, "smpl" or "mano", from the user's folder of model files."""
    from casa.body import files, models

    paths = files.model_files(kind, folder)
    return models.load_hands(*paths) if kind == "mano" else models.load_smpl(paths[0])
