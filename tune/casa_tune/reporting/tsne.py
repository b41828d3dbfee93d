"""Exact t-SNE (van der Maaten and Hinton 2008) of a few hundred points.

Importing scikit-learn's takes longer than all of a report's maps take here.
"""

import numpy as np

PERPLEXITY = 30
_STEPS, _EXAGGERATED_STEPS, _EXAGGERATION = 200, 60, 4


def tsne(points: np.ndarray) -> np.ndarray:
    """Places [N, 2] in which near points [N, E] stay near. The same points give the same map."""
    centred = (points - points.mean(0)).astype(np.float32)
    joint = _affinities(centred)
    places = np.random.default_rng(0).normal(0, 1e-4, (len(points), 2)).astype(np.float32)
    leading = np.linalg.svd(centred, full_matrices=False)[0][:, :2]
    places[:, : leading.shape[1]] += leading / 10
    velocity, rate = np.zeros_like(places), len(points) / _EXAGGERATION
    exaggerated = _EXAGGERATION * joint
    for step in range(_STEPS):
        early = step < _EXAGGERATED_STEPS
        kernel = np.reciprocal(_squared_distances(places, plus=1))
        pull = kernel * (-1 / (kernel.sum() - len(points)))
        pull += exaggerated if early else joint
        pull *= kernel
        sums = pull @ np.column_stack([places, np.ones_like(places[:, 0])])
        velocity = (0.5 if early else 0.85) * velocity - rate * (sums[:, 2:] * places - sums[:, :2])
        places += velocity
    return places


def _affinities(points: np.ndarray) -> np.ndarray:
    """Each point's Gaussian is as wide as gives it the perplexity, found by bisection."""
    distances = _squared_distances(points / (points.std() or 1))
    np.fill_diagonal(distances, np.inf)
    distances = np.minimum(distances - distances.min(1, keepdims=True), 1e9)
    wanted = np.log(min(PERPLEXITY, len(points) / 3))
    log_sharpness = np.zeros((len(points), 1), np.float32)
    for halving in range(12):
        exponents = np.minimum(distances * np.exp(log_sharpness), 40)
        weights = np.exp(-exponents)
        total = weights.sum(1, keepdims=True)
        entropy = np.log(total) + (weights * exponents).sum(1, keepdims=True) / total
        log_sharpness += np.sign(entropy - wanted) * 8 / 2**halving
    weights /= total
    return (weights + weights.T) / (2 * len(points))


def _squared_distances(points: np.ndarray, plus: float = 0) -> np.ndarray:
    squares = (points * points).sum(1, keepdims=True)
    ones = np.ones_like(squares)
    return np.hstack([points, squares + plus, ones]) @ np.hstack([-2 * points, ones, squares]).T
