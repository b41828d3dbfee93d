"""Time and peak memory of the commands that work on a user's own files, start-up included.

    python benchmarks/own_files.py [CHECKPOINT]

The checkpoint must be trained on the demo data; without one the model is `pose`.
"""

import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from casa.data.demo import demo_dataset


def write_csv(path, recording):
    header = ",".join(f"{joint}_{axis}" for joint in recording.joints for axis in "xyz")
    rows = recording.positions.reshape(len(recording), -1)
    np.savetxt(path, rows, "%.5f", ",", header=header, comments="")
    return path


def measure(title, *words):
    command = [sys.executable, "-m", "casa_tune", *map(str, words)]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status, usage = os.wait4(
        os.posix_spawn(command[0], command, os.environ, file_actions=quiet), 0
    )
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    if title:
        print(f"{title:56}{time.perf_counter() - start:6.1f} s{usage.ru_maxrss / 1024:7.0f} MB")


def main(folder, model):
    out, labels = folder / "out.csv", folder / "labels.csv"
    for frames in (1_000, 10_000):
        clips = demo_dataset(2, frames=2 * frames).recordings
        keep = [np.linspace(0, len(r) - 1, frames).astype(int) for r in clips]
        a, b = (
            write_csv(folder / f"{r.name}.csv", replace(r, positions=r.positions[k], events=None))
            for r, k in zip(clips, keep, strict=True)
        )
        align = ["align", model, a, b, "--out", out]
        measure("", *align)  # the first use compiles kernels
        measure(f"align, two CSV files of {frames:,} frames", *align)
        measure("  with a picture", *align, "--plot", folder / "out.png")
        measure("  with a player", *align, "--plot", folder / "out.html")
    for count in (100, 1_000):
        takes = folder / f"takes{count}"
        takes.mkdir()
        dataset = demo_dataset(count, frames=200)
        for recording in dataset.recordings:
            write_csv(takes / f"{recording.name}.csv", recording)
        rows = [["recording", *dataset.event_names]]
        rows += [[r.name, *map(str, r.events)] for r in dataset.recordings[:3]]
        (takes / "events.csv").write_text("\n".join(map(",".join, rows)))
        measure(f"data info, {count:,} CSV files of about 200 frames", "data", "info", takes)
        measure("  label them from 3", "label", model, "--data", takes, "--out", labels)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1] if len(sys.argv) > 1 else "pose")
