"""Recordings and datasets, and a reader for each file format."""

from pathlib import Path

from casa.data.dataset import Dataset, Recording

__all__ = ["Dataset", "Recording", "load_dataset", "load_recording"]


def load_dataset(path: str | Path, body_models: str | None = None) -> Dataset:
    from casa.data.demo import demo_dataset
    from casa.data.npz import read_npz

    return demo_dataset() if path == "demo" else read_npz(Path(path), Path(path).stem)


def load_recording(path: str | Path) -> Recording:
    return load_dataset(path).recordings[0]
