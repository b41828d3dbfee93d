from casa_tune.plan import prepare
from casa_tune.store import open_store
from casa_tune.trial import train_jobs
from sweeps import assert_mirrored, casa, small_spec


def test_a_gpu_trial_trains_runs_together_with_helpers_to_the_results_they_get_alone(tmp_path):
    base = {"train.steps": 20, "train.device": "cpu"}
    spec = small_spec(tmp_path, seeds=4, base=base, resources={"gpu": 1})
    packed, alone = open_store(tmp_path / "packed"), open_store(tmp_path / "alone")
    fake_gpu = {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'}
    casa("run", spec, "--store", packed.uri, env=fake_gpu)
    plan = prepare(spec, alone)
    histories = [packed.history(key) for key in plan.keys]
    assert max(each[0]["time"] for each in histories) < min(each[-1]["time"] for each in histories)
    list(train_jobs(alone, plan.jobs()))
    assert all(packed.model(key) == alone.model(key) for key in plan.keys)
    assert_mirrored(packed, "small")
