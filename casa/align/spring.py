"""The two steps, taken in turn, that relax a recording's places on a timeline like a spring."""

import numpy as np
from numba import njit

_TINY = 1e-9


@njit(cache=True, nogil=True)
def tempo_of(place: np.ndarray, progress_at: np.ndarray) -> float:
    """Moments per frame, over the part of the recording that moves.

    `progress_at` is how much of the action has gone by at each moment of the timeline.
    """
    last, progress, furthest = len(progress_at) - 1, np.empty(len(place)), -np.inf
    for t in range(len(place)):
        moment = min(max(place[t], 0.0), last)
        low = int(moment)
        rise = progress_at[min(low + 1, last)] - progress_at[low]
        furthest = max(furthest, progress_at[low] + (moment - low) * rise)
        progress[t] = furthest + _TINY * t
    frames, places, t = np.empty(17), np.empty(17), 0
    for k in range(17):  # when it is from 10% to 90% through, and where
        level = progress[0] + (progress[-1] - progress[0]) * (0.1 + 0.05 * k)
        while t < len(place) - 2 and progress[t + 1] <= level:
            t += 1
        step = progress[t + 1] - progress[t]
        share = (level - progress[t]) / step if step > 0 else 0.0
        frames[k], places[k] = t + share, place[t] + share * (place[t + 1] - place[t])
    return min(max(places.std() / (frames.std() + _TINY), 1e-3), 20.0)


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def relax(
    z: np.ndarray,
    place: np.ndarray,
    tempo: float,
    stiffness: float,
    give: float,
    template: np.ndarray,
    slopes: np.ndarray,
    sharpness: np.ndarray,
    trust: np.ndarray,
) -> np.ndarray:
    """A Gauss-Newton step on Σ trust ‖z − template(place)‖² + Σ spring (Δplace − tempo)²."""
    count = len(place)
    springs = np.zeros(count + 1)  # springs[t] joins frame t − 1 to frame t
    for t in range(1, count):
        # A spring that is stretched far gives way: a pause must not drag its neighbours along.
        strain = (place[t] - place[t - 1]) / tempo - 1
        springs[t] = stiffness / tempo**2 / (1 + give * strain**2)
    anchor = _TINY * springs.sum() / (count - 1)
    # The system is tridiagonal: eliminate forward, and then substitute back.
    diagonal, result = np.empty(count), np.empty(count)
    for t in range(count):
        moment = min(max(int(np.rint(place[t])), 0), len(template) - 1)
        own = trust[moment] if abs(place[t] - moment) < 1 else 0.0
        pull = np.float32(0)
        for e in range(z.shape[1]):
            pull += (z[t, e] - template[moment, e]) * slopes[moment, e]
        hold, left, right = own * sharpness[moment], springs[t], springs[t + 1]
        diagonal[t] = hold + anchor + left + right
        result[t] = hold * moment + own * pull + anchor * place[t] + (left - right) * tempo
        if t:
            diagonal[t] -= left * left / diagonal[t - 1]
            result[t] += left * result[t - 1] / diagonal[t - 1]
    result[-1] /= diagonal[-1]
    for t in range(count - 2, -1, -1):
        result[t] = (result[t] + springs[t + 1] * result[t + 1]) / diagonal[t]
    return result
