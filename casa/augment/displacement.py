"""Augmentations that move the joints without regard to the body's build."""

from __future__ import annotations

from casa.augment.stage import Rows, Setup, Stage
from casa.config.registry import augmentation

TRANSLATION, VIEWPOINT, OFFSET, DRIFT = 0, 4, 5, 6


@augmentation(packed=True, order=40, slot=VIEWPOINT)
def viewpoint(setup: Setup) -> Stage:
    dims, sigma = setup.normalizer.dims, setup.config.augment.viewpoint

    def stage(rows: Rows) -> None:
        change = rows.noise.constant(VIEWPOINT, dims**2).view(-1, dims, dims)
        points = rows.poses.view(len(change), -1, dims)
        rows.poses = points.baddbmm(points, change, alpha=sigma).flatten(1)

    return stage


@augmentation(packed=True, order=50, slot=OFFSET)
def offset(setup: Setup) -> Stage:
    def stage(rows: Rows) -> None:
        noise = rows.noise.constant(OFFSET, rows.poses.shape[1])
        rows.poses = rows.poses.add(noise, alpha=setup.config.augment.offset)

    return stage


@augmentation(packed=True, order=60, slot=DRIFT)
def drift(setup: Setup) -> Stage:
    def stage(rows: Rows) -> None:
        noise = rows.noise.smooth(DRIFT, rows.poses.shape[1])
        rows.poses = rows.poses.add(noise, alpha=setup.config.augment.drift)

    return stage


@augmentation(packed=True, order=70, slot=TRANSLATION)
def translation(setup: Setup) -> Stage:
    settings = setup.config.augment

    def stage(rows: Rows) -> None:
        sigma = rows.noise.coin(TRANSLATION, settings.probability) * settings.translation_sigma
        rows.poses = rows.poses.addcmul(rows.noise.white(TRANSLATION, rows.poses.shape[1]), sigma)

    return stage
