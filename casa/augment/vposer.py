"""Move poses through the latent space of a pose prior."""

from __future__ import annotations

from typing import Any

import numpy as np

from casa.augment.stage import Rows, Setup, Stage
from casa.config.registry import augmentation
from casa.util.lazy import Tensor

SLOT = 3


@augmentation(packed=True, order=10, slot=SLOT)
def vposer(setup: Setup) -> Stage:
    """VPoser on SMPL's parameters where there are its files; else an autoencoder on the joints."""
    from casa.body import priors

    settings = setup.config.augment
    prior: Any

    def moved(rows: Rows, values: Tensor) -> Tensor:
        noise = rows.noise.smooth(SLOT, prior.latent) * settings.vposer_sigma
        chosen = rows.noise.coin(SLOT, settings.probability)
        return prior.perturb(values, noise).where(chosen, values)

    if setup.licensed.keys() >= {"models", "vposer"}:
        setup.prior_name, posed = "vposer", setup.posed_body()
        prior = priors.load_vposer(str(setup.config.body.vposer)).to(setup.device)
        return lambda rows: rows.repose(posed, lambda pose: moved(rows, pose))
    poses = np.concatenate(setup.corpus.poses)
    setup.prior_name = "autoencoder"
    prior = priors.fit_pose_prior(poses.reshape(len(poses), -1)).to(setup.device)

    def stage(rows: Rows) -> None:
        rows.poses = moved(rows, rows.poses)

    return stage
