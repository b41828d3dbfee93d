"""Choosing a device, and saying why torch cannot use a GPU."""

import os
import subprocess
import warnings
from functools import cache

import torch

from casa.errors import SettingError

# The oldest NVIDIA driver for each major version of CUDA.
_OLDEST_DRIVER = {"12": 525, "13": 580}


def choose_device(name: str) -> torch.device:
    """The device that `train.device` names. A GPU always has its index."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
        if name == "cpu" and os.environ.get("CUDA_VISIBLE_DEVICES") != "" and driver_version():
            warnings.warn(f"Training on the CPU, because {gpu_fault()}", stacklevel=2)
    device = torch.device(name)
    if device.type != "cuda":
        return device
    if fault := gpu_fault(device.index):
        raise SettingError("train.device", fault)
    return torch.device("cuda", torch.cuda.current_device()) if device.index is None else device


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"


@cache
def driver_version() -> str | None:
    """None on a machine with no NVIDIA driver that answers."""
    command = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return answer.stdout.partition("\n")[0].strip() or None


def gpu_fault(index: int | None = None) -> str | None:
    """Why torch cannot compute on this GPU, and what to do. None if it can."""
    if not torch.cuda.is_available():
        return _explained("sees no GPU")
    if (index or 0) >= (count := torch.cuda.device_count()):
        return f"there is no GPU cuda:{index}: torch sees {count}, counted from 0"
    try:
        torch.ones(1, device="cuda" if index is None else f"cuda:{index}").item()
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:  # such as a GPU that this build has no kernels for
        return _explained(f"cannot compute on the GPU ({str(error).splitlines()[0]})")
    return None


def _explained(symptom: str) -> str:
    driver, cuda = driver_version(), torch.version.cuda
    found = f"The NVIDIA driver is {driver}" if driver else "No NVIDIA driver answers nvidia-smi"
    if cuda is None:
        needed = "this torch is built without CUDA. Install a build for CUDA"
    else:
        oldest = _OLDEST_DRIVER.get(cuda.partition(".")[0])
        needed = f"this torch is built for CUDA {cuda}"
        needed += f", which needs driver {oldest} or newer. " if oldest else ". "
        needed += "Install a driver and a build of torch that suit each other and the GPU"
    return f"torch {torch.__version__} {symptom}. {found}, and {needed}, or set train.device=cpu"
