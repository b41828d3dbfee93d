"""A checkpoint as an MLflow pyfunc model, and the check that the package works."""

import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np

import casa
from casa.config.plugins import Plugin
from casa.data.dataset import Dataset
from casa.metrics import METRICS
from casa_tune.store import MODEL
from casa_tune.tracking.client import DEFAULTS

REQUIREMENTS = ("mlflow", "torch", "numpy", "scipy", "scikit-learn", "numba", "safetensors")
# In percentage points or 1%: another device rounds differently, which moves a few matches.
ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE = 0.02, 0.01
HERE = Path(__file__).parent


@contextmanager
def packaged(checkpoint: bytes, plugins: Sequence[Plugin] = ()) -> Iterator[Path]:
    """A temporary folder that holds the model, with the plugins that it was trained with."""
    from mlflow.models import ModelSignature
    from mlflow.types import ParamSchema, ParamSpec, Schema, TensorSpec

    model = casa.load_model(checkpoint, plugins)
    # Only what embedding needs is run when the model is loaded.
    role = "plugin" if model.embedder.network.packed else "encoder"
    joints, dims = model.normalizer.joints, model.normalizer.dims
    width = model.embed(np.random.default_rng(0).normal(size=(2, len(joints), dims))).shape[1]
    # The number of joints is open: with `joints`, the input may be any skeleton that has them.
    signature = ModelSignature(
        Schema([TensorSpec(np.dtype("float32"), (-1, -1, dims))]),
        Schema([TensorSpec(np.dtype("float32"), (-1, width))]),
        ParamSchema([ParamSpec("joints", "string", [], (-1,)), ParamSpec("fps", "double", 0.0)]),
    )
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="mlflow")  # advice on type hints and examples
        from mlflow.pyfunc import save_model

        folder, code = Path(scratch, "model"), Path(scratch, "casa")
        Path(scratch, MODEL).write_bytes(checkpoint)
        artifacts = {"checkpoint": str(Path(scratch, MODEL))}
        for number, plugin in enumerate(plugins):
            file = Path(scratch, f"{number}-{plugin.name}")
            file.write_text(plugin.source, encoding="utf-8")
            artifacts[f"{role}-{number}"] = str(file)
        shutil.copytree(casa.__path__[0], code, ignore=shutil.ignore_patterns("__pycache__"))
        save_model(
            str(folder),
            python_model=str(HERE / "pyfunc_model.py"),
            artifacts=artifacts,
            code_paths=[str(code)],
            signature=signature,
            metadata={"joints": list(joints), "dims": dims},
            pip_requirements=[f"{name}=={version(name).split('+')[0]}" for name in REQUIREMENTS],
        )
        yield folder


def fault(folder: Path, dataset: Dataset, objective: str, stored: float) -> str | None:
    """What is wrong with the package, if in a fresh process it does not give the stored score."""
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data.npz")
        dataset.save(data)
        # Numba's cache is made of pickles: it and the bytecode stay out of the package.
        ran = subprocess.run(
            [sys.executable, "-B", "-P", HERE / "rescore.py", folder, data, objective],
            env={**DEFAULTS, **os.environ, "NUMBA_CACHE_DIR": scratch},
            capture_output=True,
            text=True,
            check=False,
        )
    if ran.returncode:
        cause = ran.stderr.strip().rpartition("\n")[2] or f"exit status {ran.returncode}"
        return f"the packaged model does not run in a fresh process: {cause}"
    again = float(ran.stdout.split()[-1])
    percent = objective in METRICS and METRICS[objective].percent
    slack = ABSOLUTE_TOLERANCE / (1 if percent else 100)
    if abs(again - stored) <= max(slack, RELATIVE_TOLERANCE * abs(stored)):
        return None
    return (
        f"the packaged model does not reproduce its score: validation {objective} {again:.3f} in "
        f"a fresh process, {stored:.3f} in the store"
    )
