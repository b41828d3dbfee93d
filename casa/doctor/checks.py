"""What the doctor checks, in order. A check returns what it found, or raises what is wrong."""

import json
import os
import platform
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import joblib
import torch

import casa
from casa.config import TrainConfig, resolve
from casa.devices.gpu import choose_device, device_name, driver_version, gpu_fault
from casa.devices.self_check import fast_step_fault, installed
from casa.doctor.compare import Gap, Mismatch, Settings, compare, small_dataset
from casa.doctor.throughput import runs_per_minute
from casa.training.engine import choose_dtype
from casa.training.loop import drive
from casa.training.run import Run

MOST_CORES = 16  # that are timed, since each takes a process
TIMED: Settings = {}  # the default run
_PACKAGES = ("torch", "triton", "numpy", "scipy", "scikit-learn", "numba", "safetensors")
_RECIPES = ("robust", "paper")
_SHORT = {"train.steps": 8, "train.validations": 2, "train.batch_size": 4}
_CPU = {"train.device": "cpu"}


class Finding(NamedTuple):
    check: str
    state: str
    """ok, failed or skipped."""
    detail: str
    value: float | None = None


Check = Callable[[], str | tuple[str, float]]


def examine() -> Iterator[Finding]:
    cores = min(joblib.cpu_count(), MOST_CORES)
    yield found("versions", _versions)
    plain = _CPU | {"train.cpu_kernels": False}
    yield found("CPU: kernels against plain torch", partial(_agreement, _CPU, plain))
    yield found("CPU: exact resume", partial(_resume, _CPU))
    yield found("CPU: speed", partial(_speed, "cpu", cores, cores))
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        yield Finding("GPU", "skipped", "CUDA_VISIBLE_DEVICES is empty")
    elif torch.cuda.is_available() or driver_version():
        yield from _with_a_gpu(cores)
    else:
        yield Finding("GPU", "skipped", "torch sees no GPU, and there is no NVIDIA driver")


def found(name: str, check: Check) -> Finding:
    try:
        with warnings.catch_warnings(action="ignore"):  # a finding says the same
            result = check()
    except Exception as error:
        kind = "" if isinstance(error, Mismatch) else f"{type(error).__name__}: "
        return Finding(name, "failed", kind + " ".join(str(error).split()))
    return Finding(name, "ok", result) if isinstance(result, str) else Finding(name, "ok", *result)


def show(findings: Iterable[Finding], as_json: bool) -> int:
    """Print each finding as it comes, and return the exit status."""
    seen = []
    for finding in findings:
        seen.append(finding)
        if not as_json:
            print(f"{finding.state:8} {finding.check}: {finding.detail}", flush=True)
    healthy = all(finding.state != "failed" for finding in seen)
    if as_json:
        print(json.dumps({"ok": healthy, "checks": [finding._asdict() for finding in seen]}))
    return 0 if healthy else 1


def _with_a_gpu(cores: int) -> Iterator[Finding]:
    yield (driver := found("GPU", _gpu))
    if driver.state == "failed":
        return
    eager, fast = ({"train.device": "cuda", "train.gpu_kernels": on} for on in (False, True))
    yield found("GPU: eager step against the CPU", partial(_agreement, eager, _CPU))
    yield found("GPU: exact resume, eager", partial(_resume, eager))
    yield (checked := found("GPU: fast step against the eager one", _self_check))
    if checked.state == "ok":
        yield found("GPU: fast step against the CPU", partial(_agreement, fast, _CPU))
        yield found("GPU: exact resume, fast", partial(_resume, fast))
    yield found("GPU: speed", partial(_speed, "cuda", cores, max(8, cores)))


def _versions() -> str:
    packages = [f"{name} {version}" for name in _PACKAGES if (version := installed(name))]
    return ", ".join([f"casa {casa.__version__}", f"Python {platform.python_version()}", *packages])


def _gpu() -> str:
    if fault := gpu_fault():
        raise Mismatch(fault)
    name = device_name(choose_device("cuda"))
    return f"{name}, driver {driver_version() or 'unknown'}, CUDA {torch.version.cuda}"


def _self_check() -> str:
    if fault := fast_step_fault(choose_device("cuda"), again=True):
        raise Mismatch(f"{fault}. Runs will train eagerly, which is slower")
    return "every recipe agrees"


def _agreement(ours: Settings, reference: Settings) -> str:
    gaps = [compare(recipe, "float32", ours, reference) for recipe in _RECIPES]
    return f"in float32 they differ by {Gap(*map(max, *gaps))}"


def _resume(settings: Settings) -> str:
    """A run that is resumed, and trained beside another, ends as one that is left alone."""
    whole, broken, resumed = (
        Run(small_dataset(), resolve({**_SHORT, **settings})) for _ in range(3)
    )
    while not whole.done:
        whole.step()
    for _ in range(5):
        broken.step()
    resumed.restore(broken.state())
    for _, error in drive([broken, resumed]):
        if error:
            raise error
    if whole.best().to_bytes() != resumed.best().to_bytes():
        raise Mismatch("a resumed run ends with other weights than an undisturbed one")
    return "the same weights, bit for bit"


def _speed(device: str, cores: int, runs: int) -> tuple[str, float]:
    rate = runs_per_minute(device, cores, runs, TIMED)
    precision = str(choose_dtype(TrainConfig(), choose_device(device))).removeprefix("torch.")
    detail = f"{rate:.0f} default runs a minute on the demo data, in {precision}"
    return f"{detail}, with {cores} {'core' if cores == 1 else 'cores'}", round(rate, 1)
