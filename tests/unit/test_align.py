import numpy as np
import pytest
from scipy.spatial.distance import cdist

from casa.align import align, dtw
from casa.align.warp import carry
from casa.errors import InputError


def cheapest_total(cost):
    total = np.full(np.add(cost.shape, 1), np.inf)
    total[0, 0] = 0
    for i, j in np.ndindex(cost.shape):
        total[i + 1, j + 1] = cost[i, j] + min(total[i, j], total[i + 1, j], total[i, j + 1])
    return total[-1, -1]


def helix(times):
    return np.stack([np.cos(5 * times), np.sin(5 * times), times], axis=1).astype(np.float32)


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (7, 1), (13, 29), (40, 11)])
def test_dtw_takes_the_cheapest_path_between_the_corners(shape, monkeypatch):
    monkeypatch.setattr("casa.align.BLOCK_CELLS", 50)
    monkeypatch.setattr("casa.align.warp.BLOCK_CELLS", 50)
    cost = np.random.default_rng(0).random(shape)
    path = dtw(cost)
    assert path[0].tolist() == [0, 0]
    assert (path[-1] + 1).tolist() == list(shape)
    assert {tuple(step) for step in np.diff(path, axis=0)} <= {(0, 1), (1, 0), (1, 1)}
    assert cost[tuple(path.T)].sum() == pytest.approx(cheapest_total(cost))


def test_align_uses_euclidean_distance_far_from_the_origin(monkeypatch):
    monkeypatch.setattr("casa.align.BLOCK_CELLS", 50)
    monkeypatch.setattr("casa.align.warp.BLOCK_CELLS", 50)
    random = np.random.default_rng(1)
    a, b = (1000 + random.normal(size=(n, 5)).astype(np.float32) for n in (300, 40))
    np.testing.assert_array_equal(align(a, b), dtw(cdist(a, b)))
    np.testing.assert_array_equal(align(a, b, "nearest")[:, 1], cdist(a, b).argmin(axis=1))


@pytest.mark.parametrize("method", ["dtw", "nearest"])
@pytest.mark.parametrize("frames", [30, 400])
def test_partial_finds_the_part_on_either_side(method, frames):
    whole, part = helix(np.linspace(0, 1, 101)), helix(np.linspace(0.3, 0.6, frames))
    for path in (align(part, whole, method, True), align(whole, part, method, True)[:, ::-1]):
        found = carry(path, np.arange(frames))
        np.testing.assert_allclose(found, np.linspace(30, 60, frames), atol=1)


def test_partial_does_not_park_on_one_frame_when_the_subjects_differ():
    times = np.linspace(0, 1, 101)
    whole = np.column_stack([helix(times), np.zeros(101)])
    whole[45, -1] = 0.5  # one frame is a little more like the other subject throughout
    part = np.column_stack([helix(times[30:61]), np.full(31, 2.0)])
    np.testing.assert_array_equal(align(part, whole, partial=True)[[0, -1], 1], [30, 60])


def test_carry_averages_matches_and_leaves_other_frames_unknown():
    path = np.array([[1, 0], [2, 1], [2, 2], [3, 2]])
    np.testing.assert_array_equal(carry(path, [2, 3, 0, -1, 9]), [1.5, 2, np.nan, np.nan, np.nan])


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="NaN"):
        align(np.full((3, 2), np.nan), np.zeros((3, 2)))
    with pytest.raises(InputError, match="dtw or nearest"):
        align(np.zeros((3, 2)), np.zeros((3, 2)), "closest")
    with pytest.raises(InputError, match="limit"):
        align(np.zeros((60_000, 1)), np.zeros((60_000, 1)))
