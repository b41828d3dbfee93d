import pytest

from casa.errors import InputError
from casa_tune.execution.progress import Pace
from casa_tune.execution.resources import GIB, NodeKind, grant

LAPTOP = [NodeKind({"CPU": 16, "memory": 64 * GIB})]
GPU_CLUSTER = [NodeKind({"CPU": 0}), NodeKind({"CPU": 8, "GPU": 2}, count=5)]


@pytest.mark.parametrize(("runs", "threads", "slots"), [(100, 1, 16), (4, 4, 4), (1, 8, 2)])
def test_the_default_fills_the_cores(runs, threads, slots):
    granted = grant({}, LAPTOP, runs, "auto")
    assert (granted.threads, granted.slots, granted.runs) == (threads, slots, 1)


def test_little_memory_means_fewer_workers():
    granted = grant({}, [NodeKind({"CPU": 64, "memory": 6 * GIB})], 1000, "auto")
    assert (granted.slots, granted.demand) == (6, {"CPU": 1, "memory": GIB})


def test_gpus_are_used_where_a_node_can_have_them():
    granted = grant({}, GPU_CLUSTER, 100, "auto")
    assert (granted.demand, granted.runs, granted.slots) == ({"CPU": 4, "GPU": 1}, 8, 10)
    assert grant({"gpu": 0.5}, GPU_CLUSTER, 100, "auto").slots == 20
    assert grant({}, GPU_CLUSTER, 100, "cpu").demand == {"CPU": 1}


@pytest.mark.parametrize(
    ("cores", "memory", "taken", "together"), [(16, 128, 16, 16), (96, 900, 16, 16), (16, 6, 6, 8)]
)
def test_a_gpu_trial_takes_the_cores_that_it_has_memory_for(cores, memory, taken, together):
    granted = grant({}, [NodeKind({"CPU": cores, "GPU": 1, "memory": memory * GIB})], 200, "auto")
    assert (granted.demand, granted.runs) == ({"CPU": taken, "GPU": 1}, together)
    assert granted.jobs > granted.runs


@pytest.mark.parametrize(
    ("cores", "asked", "slots"),
    [(16, {}, 8), (6, {}, 4), (1, {}, 1), (16, {"cpu": 8}, 2), (16, {"gpu": 1}, 1)],
)
def test_the_trials_of_a_search_share_a_gpu(cores, asked, slots):
    node = NodeKind({"CPU": cores, "GPU": 1})
    assert grant(asked, [node], 100, "auto", search=True).slots == slots


@pytest.mark.parametrize(
    ("asked", "device", "message"),
    [
        ({"cpu": 32}, "auto", r"needs 32 CPU, which fits no node.*16 CPU"),
        ({"memory": 100}, "auto", "100.0 GiB, which fits no node"),
        ({}, "cuda", "1 GPU, which fits no node"),
        ({"gpu": 0}, "cuda", r"resources\.gpu is 0"),
    ],
)
def test_what_fits_no_node_is_refused(asked, device, message):
    with pytest.raises(InputError, match=message):
        grant(asked, LAPTOP, 100, device)


def test_the_time_left_leaves_out_the_steps_before_a_resume():
    pace = Pace(runs=2)
    pace.advance("a", 0.5, now=100)
    assert pace.seconds_left(101) is None
    pace.advance("a", 0.75, now=110)
    assert pace.seconds_left(110) == pytest.approx(50)
