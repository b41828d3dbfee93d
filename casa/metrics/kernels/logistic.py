"""Logistic regression with scikit-learn's default objective, solved by Newton's method.

On unscaled embeddings L-BFGS needs thousands of passes. Newton needs about a dozen, and its
Hessian is cheap: it is a sum over pairs of classes, and a frame is only torn between a few phases.
scikit-learn's own Newton solvers take over three times as long.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve

MAX_WEIGHTS = 4000  # past this, factoring the Hessian costs more than it saves
_NEGLIGIBLE = 1e-5
_FRAMES_PER_WEIGHT = 30
_TOLERANCE = 1e-7


def fit(points: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A classifier for `points` [N, E] with `labels` [N], of two classes or more."""
    classes, targets = np.unique(labels, return_inverse=True)
    if len(classes) * (points.shape[1] + 1) > MAX_WEIGHTS:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=10_000).fit(points, labels).predict
    centre = points.mean(axis=0, dtype=np.float64)
    weights = _solve(np.hstack([points - centre, np.ones((len(points), 1))]), targets, len(classes))
    slopes, intercepts = weights[:, :-1].T, weights[:, -1]
    return lambda queries: classes[((queries - centre) @ slopes + intercepts).argmax(axis=1)]


def _solve(x: np.ndarray, targets: np.ndarray, classes: int) -> np.ndarray:
    """Weights [classes, E + 1] for `x` [N, E + 1], whose last column is the intercept's."""
    # For two classes scikit-learn fits one vector, the difference of ours: twice the penalty.
    penalty = np.full(x.shape[1], 2.0 if classes == 2 else 1.0)
    penalty[-1] = 0
    truth = (targets, np.arange(len(x)))

    def objective(weights: np.ndarray, logits: np.ndarray) -> tuple[float, np.ndarray]:
        shifted = logits - logits.max(axis=0)
        odds = np.exp(shifted)
        total = odds.sum(axis=0)
        loss = np.log(total).sum() - shifted[truth].sum() + (penalty * weights**2).sum() / 2
        return loss, odds / total

    weights, logits = np.zeros((classes, x.shape[1])), np.zeros((classes, len(x)))
    loss, chances = objective(weights, logits)
    for _ in range(200):
        residual = chances.copy()
        residual[truth] -= 1
        gradient = residual @ x + penalty * weights
        factor = cho_factor(_hessian(x, chances, penalty), check_finite=False)
        step = cho_solve(factor, gradient.ravel(), check_finite=False).reshape(weights.shape)
        promised = float((step * gradient).sum())
        if promised < _TOLERANCE * max(loss, 1):
            break
        shift = step @ x.T
        for size in 0.5 ** np.arange(40):
            trial, chances = objective(weights - size * step, logits - size * shift)
            if trial <= loss - 0.1 * size * promised:
                break
        weights, logits, loss = weights - size * step, logits - size * shift, trial
    return weights


def _hessian(x: np.ndarray, chances: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """Close to the Hessian. The gradient is exact, so the optimum does not depend on how close."""
    classes, width = len(chances), x.shape[1]
    hessian = np.zeros((classes, width, classes, width))
    for a in range(classes):
        for b in range(a):
            doubt = chances[a] * chances[b]
            # Keep every frame in real doubt, and an even, reweighted sample of the others.
            floor = max(_NEGLIGIBLE, doubt.sum() / (_FRAMES_PER_WEIGHT * width))
            tickets = np.minimum(doubt / floor, 1).cumsum()
            kept = tickets.searchsorted(np.arange(0.5, tickets[-1]))
            scaled = x[kept] * np.sqrt(np.maximum(doubt[kept], floor))[:, None]
            block = scaled.T @ scaled
            hessian[a, :, a] += block
            hessian[b, :, b] += block
            hessian[a, :, b] = hessian[b, :, a] = -block
    flat = hessian.reshape(classes * width, -1)
    # The intercepts are free to move together; a little damping keeps the matrix definite.
    flat[np.diag_indices_from(flat)] += np.tile(penalty + 1e-6, classes) + 1e-12 * flat.max()
    return flat
